"""Keeps a conversation inside the window.

`manager` has `ContextManager`, which users call, and `strategies` has what they tell it to take out.
`fitting` tells one fit from start to end, and each of its steps has its modules:

1. Resume: `markers` finds the cuts of an earlier fit, by their markers or by a checkpoint.
2. Measure: `drafts` finds the room, and the size of each draft.
3. Cut: `selection` says what may go, and `cutting` shrinks blocks or takes whole messages. In their place
   goes a marker, which shows a preview, a recap or a summary (`shortening`).
4. Store: `conversations` says whose each record is, and `stores` keeps it.
5. Write back: `fitting` gives the caller its own messages again, with the cuts.

Later, the model reads content back with the tool in `retrieval`.
"""

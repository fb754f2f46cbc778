"""One model at one provider. Start with `Model`, in base.py, which hands its work to these modules:

    counter     counting natively or offline, and falling back from one to the other
    projection  counting from the last reply's usage
    listings    the window, and what a call costs
    text        truncating and splitting
    outcomes    a call's reply, its errors, and what an observer is told
    threads     deadlines, and clients for each event loop and process

`wrappers` holds the models that are built around others.
"""

from tokenport.model.base import Model
from tokenport.model.counter import Messages, RequestFields
from tokenport.model.outcomes import notify, reporting_failure
from tokenport.model.wrappers import counter_of, limits_of

__all__ = ["Messages", "Model", "RequestFields", "counter_of", "limits_of", "notify", "reporting_failure"]

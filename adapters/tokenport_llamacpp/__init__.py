"""Any model on a llama.cpp server, counted by that server's own template and tokenizer.

All but its endpoints for counting and for its window is what it shares with vLLM and Ollama.
"""

from urllib.parse import quote

from tokenport import InvalidRequestError, Limits, UnsupportedError
from tokenport.adapter import Body
from tokenport_hosts import SelfHostedModel

__all__ = ["LlamaCppModel"]


class LlamaCppModel(SelfHostedModel):
    """A model on `llama-server`, by its alias there. It takes `base_url` and the options of `Model`."""

    platform = "llamacpp"

    def count_prompt(self, body: Body) -> int:
        """Return the tokens of the prompt that the server's template makes."""
        lists = (each["content"] for each in body["messages"] if isinstance(each.get("content"), list))
        if any(part["type"] != "text" for parts in lists for part in parts):
            # The template holds only a marker for each, which the tokenizer would count as text.
            raise InvalidRequestError("llama.cpp's tokenizer does not count images, audio or files")
        match self.ask("apply-template", body):
            case {"prompt": str(prompt)}:
                # Generating adds the model's opening token, and reads the template's special ones.
                text = {"model": self.model_id, "content": prompt, "add_special": True, "parse_special": True}
                match self.ask("tokenize", text):
                    case {"tokens": list(tokens)}:
                        return len(tokens)
        raise UnsupportedError("the server's answer holds no count; is it llama.cpp?")

    def fetch_limits(self) -> Limits | None:
        """Return the window that the server gives one request, or `None`."""
        match self.ask(f"props?model={quote(self.model_id, safe='')}"):
            case {"default_generation_settings": {"n_ctx": int(window)}} if window > 0:
                return Limits(window, total=window)
        return None

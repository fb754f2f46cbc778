# MOVED
from tokenport.counting.text.model_files import gguf_tokenizer, read

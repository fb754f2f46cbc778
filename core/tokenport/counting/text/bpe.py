# MOVED
from tokenport.counting.text.vocabularies import O200K, ranks, tiktoken_file

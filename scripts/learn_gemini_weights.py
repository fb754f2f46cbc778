"""Learn Gemini's weight table from the Gemma 3 vocabulary, and print its error. Needs Debian 12."""

from pathlib import Path

from token_weights import arguments, learn, report

from tokenport.counting.text.model_files import read
from tokenport.counting.text.vocabularies import TABLES, TOKENIZERS

if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("gemma", help="Gemma 3's tokenizer.json or tokenizer.model")
    options = parser.parse_args()
    truth = read(Path(options.gemma)).count
    if not options.measure_only:
        learn(TABLES["gemma"], truth, options.corpus)
    report(TOKENIZERS["gemini"], truth, options.corpus, options.recordings)

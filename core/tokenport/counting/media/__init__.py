"""What a file measures: pixels, pages, text and seconds.

A probe goes by the bytes, not by the label, and returns `None` for what it cannot read. It never raises or
logs, and its work is bounded by counted steps, so the same bytes give the same answer on any machine.
"""

from tokenport.counting.media.audiovisual import duration, has_audio_track, image_size
from tokenport.counting.media.documents import Pdf, document_sample, document_text, pdf_page_texts, read_pdf

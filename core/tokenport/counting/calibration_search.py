# MOVED
from tokenport.counting.regression import ADVISED_ROWS, CalibrationSearch, Row

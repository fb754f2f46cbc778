# MOVED
from tokenport.counting.regression import ADVISED_ROWS, FRAMINGS, CalibrationSearch, Row

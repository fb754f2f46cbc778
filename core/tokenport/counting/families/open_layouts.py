# MOVED
from tokenport.counting.families.open import layout_of

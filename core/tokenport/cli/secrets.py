# MOVED
from tokenport.cli.check import run

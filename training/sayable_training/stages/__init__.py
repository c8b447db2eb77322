"""The kinds of stage, one a file. A recipe's `kind` is the file's name, and the file's `STAGE` is its class.

Reading a recipe imports these, so they import torch only when they run. That way a mistake is reported at once.
"""

"""This package has the commands that show a whole team or mend it, such as `top`, `report`, `export` and `doctor`."""

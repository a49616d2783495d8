"""One module for each group of commands. They import the heavy libraries only when they run."""

"""All that an agent's name can stand for, and the loader. They lie here since the environments take such names."""

"""Code that all other packages use: errors, configuration, plug-ins, stored records and I/O."""

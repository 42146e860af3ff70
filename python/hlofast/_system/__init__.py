"""Files, paths, pools and terminals: what hlofast needs from the machine, with nothing of HLO in it."""

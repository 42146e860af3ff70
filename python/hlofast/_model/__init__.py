"""What all packages share about HLO: opcodes, names, source lines, columns and notes."""

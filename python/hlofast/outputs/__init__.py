"""What commands write and do not only tell: HLO text, protos, graphs, tables and reduced modules."""

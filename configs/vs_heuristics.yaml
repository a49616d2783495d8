# No self-play: the agent learns to beat fixed players, which is not the same as playing perfectly.
version: 2

league:
  opponents:
    trader: 2
    heuristic: 2
    lookahead: 1
    greedy: 1
    hoarder: 1

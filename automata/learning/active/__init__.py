"""Active learning: finding a model's machine by choosing the words that it is asked.

`tree.py` keeps the answers, and `votes.py` corrects those of a system that does not repeat itself.
`learner.py` is L#, which builds a hypothesis from them. `oracle.py` tests a hypothesis, with the
words of `testers.py`. `refinement.py` is the main loop, and the place to start reading.
"""

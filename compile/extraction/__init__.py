"""From a network's behaviour and hidden vectors to a machine."""

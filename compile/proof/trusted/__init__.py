"""All that a proof rests on."""

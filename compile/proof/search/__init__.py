"""The searches for an invariant. A fault here can lose a proof, but never make a false one."""

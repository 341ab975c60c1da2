"""What only proposes invariants. A fault here can lose a proof, but never make a false one."""

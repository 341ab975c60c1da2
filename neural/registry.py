"""The architectures that we store. A new one is a module with its class, and an entry here.

Loading is all that needs this list. A network saves, describes and exports itself.
"""

from neuromata.neural.architectures.compiled import CompiledNetwork
from neuromata.neural.architectures.fixed import FixedNetwork
from neuromata.neural.architectures.recurrent import RecurrentNetwork
from neuromata.neural.architectures.second_order import SecondOrderNetwork
from neuromata.neural.checkpoints.base import Checkpoint
from neuromata.neural.checkpoints.state_space import DeltaNet, Mamba
from neuromata.neural.checkpoints.transformer import Transformer

IN_FILES: tuple[type[FixedNetwork], ...] = (RecurrentNetwork, CompiledNetwork, SecondOrderNetwork)
"""Each is one safetensors file."""

IN_FOLDERS: tuple[type[Checkpoint], ...] = (Transformer, Mamba, DeltaNet)
"""Each is a Hugging Face folder."""

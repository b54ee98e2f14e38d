"""Models by name. Importing this does not import JAX."""

from diffjax.models.config import ModelConfig
from diffjax.registry import Registry

MODELS = Registry(
    "model",
    ModelConfig,
    {
        "diff": "diffjax.models.diff.config:DiffConfig",
        "self": "diffjax.models.diff.config:SelfAttentionConfig",
        "no_attention": "diffjax.models.diff.config:NoAttentionConfig",
        "focus": "diffjax.models.focus.config:FocusConfig",
        "dense": "diffjax.models.dense.config:DenseConfig",
        "closeup": "diffjax.models.closeup.config:CloseupConfig",
        "vlm": "diffjax.models.vlm.config:VlmConfig",
        "dirl": "diffjax.models.dirl.config:DirlConfig",
        "duda": "diffjax.models.duda.config:DudaConfig",
        "mccformers": "diffjax.models.mccformers.config:MccFormersConfig",
        "lstm_attention": "diffjax.models.lstm_attention.config:LstmAttentionConfig",
        "mvam": "diffjax.models.mvam.config:MvamConfig",
        "ddla": "diffjax.models.ddla.config:DdlaConfig",
        "sdcm": "diffjax.models.sdcm.config:SdcmConfig",
        "fcc": "diffjax.models.sdcm.config:FccConfig",
        "nearest": "diffjax.models.nearest:NearestConfig",
        "detector": "diffjax.models.detector:DetectorConfig",
    },
    required=("build",),
)

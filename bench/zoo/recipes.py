"""How to build each exported model and draw inputs for it. Nothing is downloaded."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
import torchvision
from torch import Tensor, nn

from zoo import networks

Inputs = dict[str, Tensor]

VOCABULARY = 30522
TOKENS = 128
SPEECH_FRAMES = 300  # three seconds of 10 ms frames


@dataclass(frozen=True)
class Recipe:
    build: Callable[[], nn.Module]
    draw_inputs: Callable[[int], Inputs]  # takes the batch size


def noise(*shape: int) -> Callable[[int], Inputs]:
    return lambda batch: {"input": torch.randn(batch, *shape)}


def images(size: int) -> Callable[[int], Inputs]:
    """Noise at several scales. White noise alone would pool to the same features for every image."""

    def draw(batch: int) -> Inputs:
        octaves = [torch.randn(batch, 3, cells, cells) for cells in (2, 8, 32, size)]
        return {"input": sum(nn.functional.interpolate(octave, size, mode="bilinear") for octave in octaves) / 2}

    return draw


def sentences(batch: int) -> Inputs:
    position = torch.arange(TOKENS).repeat(batch, 1)
    return {
        "input_ids": torch.randint(VOCABULARY, (batch, TOKENS)),
        # Some padding, so that a runtime which ignores the mask fails the check.
        "attention_mask": (position < TOKENS - 8).long(),
        "token_type_ids": (position >= TOKENS // 2).long(),
    }


def from_torchvision(name: str, **options: bool) -> Recipe:
    return Recipe(partial(torchvision.models.get_model, name, weights=None, **options), images(224))


def from_timm(name: str, size: int = 224) -> Recipe:
    def build() -> nn.Module:
        import timm

        return timm.create_model(name, pretrained=False)

    return Recipe(build, images(size))


def minilm_l6() -> nn.Module:
    from transformers import BertConfig, BertModel

    config = BertConfig(
        vocab_size=VOCABULARY,
        hidden_size=384,
        num_hidden_layers=6,
        num_attention_heads=12,
        intermediate_size=1536,
        attn_implementation="eager",
    )
    return networks.TextEncoder(BertModel(config, add_pooling_layer=False))


def whisper_tiny_encoder() -> nn.Module:
    from transformers import WhisperConfig
    from transformers.models.whisper.modeling_whisper import WhisperEncoder

    config = WhisperConfig(
        d_model=384,
        encoder_layers=4,
        encoder_attention_heads=6,
        encoder_ffn_dim=1536,
        max_source_positions=SPEECH_FRAMES // 2,
        attn_implementation="eager",
    )
    return networks.OneOutput(WhisperEncoder(config), "last_hidden_state")


def lraspp_mobilenet_v3() -> nn.Module:
    model = torchvision.models.segmentation.lraspp_mobilenet_v3_large(weights=None, weights_backbone=None)
    return networks.OneOutput(model, "out")


def recurrent(kind: type[nn.RNNBase], layers: int) -> Recipe:
    return Recipe(lambda: networks.FrameClassifier(kind(80, 256, layers, batch_first=True)), noise(100, 80))


RECIPES = {
    "mobilenet_v2": from_torchvision("mobilenet_v2"),
    "mobilenet_v3_large": from_torchvision("mobilenet_v3_large"),
    "efficientnet_b0": from_torchvision("efficientnet_b0"),
    "shufflenet_v2_x1_0": from_torchvision("shufflenet_v2_x1_0"),
    "squeezenet1_1": from_torchvision("squeezenet1_1"),
    "resnet18": from_torchvision("resnet18"),
    "resnet50": from_torchvision("resnet50"),
    "vit_tiny_patch16_224": from_timm("vit_tiny_patch16_224"),
    "minilm_l6": Recipe(minilm_l6, sentences),
    "policy_mlp": Recipe(networks.policy_mlp, noise(126)),
    "lraspp_mobilenet_v3": Recipe(lraspp_mobilenet_v3, images(320)),
    "unet_small": Recipe(networks.UNet, images(128)),
    "densenet121": from_torchvision("densenet121"),
    "googlenet": from_torchvision("googlenet", aux_logits=False, init_weights=False),
    "convnext_atto": from_timm("convnext_atto"),
    "regnet_y_400mf": from_torchvision("regnet_y_400mf"),
    "mobilevit_xxs": from_timm("mobilevit_xxs", 256),
    "whisper_tiny_encoder": Recipe(whisper_tiny_encoder, noise(80, SPEECH_FRAMES)),
    "lstm_2layer": recurrent(nn.LSTM, 2),
    "gru": recurrent(nn.GRU, 1),
}

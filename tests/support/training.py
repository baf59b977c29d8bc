"""A model small enough to train in a test, and a watch on where its gradients fall."""

import re
from collections import Counter
from contextlib import contextmanager

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
END = "<|im_end|>"
SIZES = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
PARTS = (
    "{% for one in messages %}<|im_start|>{{ one.role }}\n"
    "{% for part in one.content %}{{ part.text }}{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def write_tiny_model(folder):
    """Random weights, with a real tokenizer and chat template."""
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(TOKENIZER)
    transformers.set_seed(0)
    transformers.LlamaForCausalLM(_text_config(tokenizer)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def write_tiny_vision_model(folder):
    """It also takes images, so it has a processor, whose template reads only lists of parts."""
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(
        TOKENIZER, extra_special_tokens={"image_token": "<image>"}
    )
    transformers.set_seed(0)
    config = transformers.LlavaConfig(
        text_config=_text_config(tokenizer),
        vision_config=transformers.CLIPVisionConfig(**SIZES, image_size=4, patch_size=2),
        image_token_id=tokenizer.image_token_id,
    )
    transformers.LlavaForConditionalGeneration(config).save_pretrained(folder)
    images = transformers.CLIPImageProcessorPil()
    transformers.LlavaProcessor(images, tokenizer, chat_template=PARTS).save_pretrained(folder)
    return str(folder)


def _text_config(tokenizer):
    from transformers import LlamaConfig

    return LlamaConfig(**SIZES, vocab_size=len(tokenizer), eos_token_id=tokenizer.eos_token_id)


@contextmanager
def counting_gradients():
    """Counts the tokens that GRPO's loss reads, by speaker and by whether a gradient reached them.

    The speaker is read from the chat template's markers, and not from the mask that is under test.
    """
    from trl import GRPOTrainer

    counts, usual = Counter(), GRPOTrainer._get_per_token_logps_and_entropies

    def watched(trainer, model, input_ids, attention_mask, kept, **options):
        result = usual(trainer, model, input_ids, attention_mask, kept, **options)

        def count(gradients):
            for ids, seen, row in zip(input_ids, attention_mask, gradients, strict=True):
                if row.any():  # with no advantage, a conversation has no gradient at all
                    shown = seen[-kept:].bool()
                    names = _speakers(trainer.processing_class, ids[-kept:][shown].tolist())
                    counts.update(zip(names, (row[shown] != 0).tolist(), strict=True))

        if result[0].requires_grad:
            result[0].register_hook(count)
        return result

    GRPOTrainer._get_per_token_logps_and_entropies = watched
    try:
        yield counts
    finally:
        GRPOTrainer._get_per_token_logps_and_entropies = usual


def _speakers(tokenizer, completion):
    """`assistant`, `end` for the marker that closes its turn, or `user` for all the rest."""
    speaking, since = True, ""
    for text in tokenizer.batch_decode([[id] for id in completion]):
        if speaking:
            speaking, since = text != END, ""
            yield "assistant" if speaking else "end"
        else:
            since += text
            speaking = bool(re.search(r"<\|im_start\|>assistant\n\Z", since))
            yield "user"

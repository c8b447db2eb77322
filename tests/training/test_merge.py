import peft
import torch
import transformers

from sayable.cli import main
from tests.support.tiny_model import make_tiny_model


def test_a_merged_model_computes_what_the_adapter_did_and_is_never_overwritten(tmp_path, capsys):
    base = transformers.AutoModelForCausalLM.from_pretrained(make_tiny_model(tmp_path / "base"))
    tokens = torch.arange(20)[None]
    plain = base(tokens).logits
    adapted = peft.get_peft_model(base, peft.LoraConfig(target_modules="all-linear", init_lora_weights=False))
    adapted.save_pretrained(tmp_path / "adapter")

    command = ["merge", str(tmp_path / "adapter"), "--out", str(tmp_path / "new/merged")]
    assert main(command) == 0
    merged = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "new/merged")
    assert torch.allclose(merged(tokens).logits, adapted(tokens).logits, atol=1e-3)
    assert not torch.allclose(merged(tokens).logits, plain, atol=0.1)
    assert transformers.AutoTokenizer.from_pretrained(tmp_path / "new/merged").chat_template
    assert len({path.stat().st_mode for path in (tmp_path / "new/merged").iterdir()}) == 1
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["merged"]

    assert main(command) == 1
    assert "Choose another --out" in capsys.readouterr().err

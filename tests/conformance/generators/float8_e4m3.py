"""Writes float8_e4m3.json: how torch reads each float8_e4m3fn code, and how it rounds at and beside every tie."""

import json
from pathlib import Path

import torch

values = torch.arange(256, dtype=torch.uint8).view(torch.float8_e4m3fn).float()
finite = values[:127]
ties = (finite[:-1] + finite[1:]) / 2
ends = torch.tensor([1e-45, 1e-38, 1e-10, 2.0**-11, 449, 463, 464])
sizes = torch.cat([finite, ties, ties.nextafter(finite[:-1]), ties.nextafter(finite[1:]), ends])
inputs = torch.cat([sizes, -sizes])
data = {
    "torch": torch.__version__,
    "value_of_code": values.view(torch.uint32).tolist(),
    "inputs": inputs.view(torch.uint32).tolist(),
    "code_of_input": inputs.to(torch.float8_e4m3fn).view(torch.uint8).tolist(),
}
(Path(__file__).parent.parent / "float8_e4m3.json").write_text(json.dumps(data, separators=(",", ":")) + "\n")

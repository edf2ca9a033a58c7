"""A tilted line-scan camera whose transport runs 1% fast."""

import mfsr
from mfsr.data_gen.linescan import simulate_scan
from mfsr.data_gen.scenes import demo_scene

rig = mfsr.LineScanRig.preset("tilt-1.75")  # for your own camera: mfsr.LineScanRig.load("rig.toml")
scan = simulate_scan(demo_scene((768, 768)), rig, speed=1.01)
result = mfsr.reconstruct(scan.frames, rig=rig)

print(result.summary())
print(f"{len(scan.frames)} lines of {scan.frames.shape[1:]} became one image of {result.image.shape}")

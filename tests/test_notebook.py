import base64
import io
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

import mfsr
from mfsr.data_gen.burst import simulate_burst

from .bursts import leaves


class Shown(HTMLParser):
    def __init__(self, result):
        super().__init__()
        self.text, self.pictures = "", []
        self.feed(result._repr_html_())

    def handle_starttag(self, tag, attributes):
        if tag == "img":
            png = base64.b64decode(dict(attributes)["src"].partition(",")[2])
            self.pictures.append(np.array(Image.open(io.BytesIO(png))))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def result():
    return mfsr.reconstruct(4000 * simulate_burst(leaves(128, colour=True), frames=4).frames, uncertainty=True)


def test_a_result_shows_its_image_error_bars_and_summary(result):
    shown = Shown(result)
    assert result.summary() in shown.text
    for picture, values in zip(shown.pictures, (result.image, result.std), strict=True):
        assert np.corrcoef(picture.ravel(), values.ravel())[0, 1] > 0.95


def test_a_users_text_stays_text(result):
    note = 'Model <img src="x">&amp;</pre>.h5'
    shown = Shown(replace(result, notes=[note], std=None))
    assert note in shown.text
    assert len(shown.pictures) == 1


@pytest.mark.parametrize("value", [7, np.nan])
def test_a_long_blank_image_has_a_small_preview(result, value):
    (picture,) = Shown(replace(result, image=np.full((20_000, 3), value, np.float32), std=None)).pictures
    assert len(picture) == 1024

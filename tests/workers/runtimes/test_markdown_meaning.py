"""Flattening takes the marks away, and leaves the meaning."""

import pytest

from workers.runtimes.markdown import flatten


@pytest.mark.parametrize(
    "written",
    [
        "https://example.com/_next_/menu",
        "請看https://example.com/__a__/*b*/**c**/d?x=_1_&y=(_2_)。",
        "https://www.instagram.com/_shop_ และ example.com/_a_/b",
        "_amy_@example.com, @_shop_, __init__.py, _draft_.pdf, __main__, a_b_c",
        "報價_王小明_.pdf、_報價_.pdf",
        "*.txt and *.pdf, src/**/*.py and lib/**/*.js",
        "30公分*20公分*10公分",
        "30ซม.*20ซม.*10ซม.",
        "縦30㎝*横20㎝*高さ10㎝",
        "體積=長*寬*高，กว้าง*ยาว*สูง",
        '(1+2)*(3+4)*5, 5%*2*$3, 3"*4"*5", (a)**2+(b)**2',
        "กด *123*1#",
        "王*明、李*華、陳**、林**",
        "0912-***-456，0988-***-123，卡號****-****-****-1234，a***@b.tw、c***@d.tw",
        "姓名：____，電話：____",
        "(*^_^*) (*´ω`*) ¯\\_(ツ)_/¯",
        r"\\server\share\_new, C:\Users\.config\*.txt, \d+\.\d+",
        "C:\\資料\\\nnext",
        "> 1000 元免運",
        ">=18 歲",
        "+ 886 2 1234 5678",
        "2024. 5. 1 開幕",
        "1. a\n1. b\n\n07) c",
        "a < b > c, List<int>, <姓名>, R&D",
    ],
)
def test_addresses_names_and_numbers_stay_as_written(written):
    assert flatten(written) == written


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("**營業時間：**每天九點，**地址：**台北市", "營業時間：每天九點，地址：台北市"),
        ("我們有**「草莓」**和**「巧克力」**兩種", "我們有「草莓」和「巧克力」兩種"),
        ("**甲****乙**，***丙：***丁", "甲乙，丙：丁"),
        ("加入LINE**官方帳號**，只要**$100**或**50%**折扣", "加入LINE官方帳號，只要$100或50%折扣"),
        ("これは**「重要」**です。**注意！**です", "これは「重要」です。注意！です"),
        ("ราคา**(พิเศษ)**วันนี้**50%**ค่ะ", "ราคา(พิเศษ)วันนี้50%ค่ะ"),
        ("**Price:**100, **Note: **none, **A**/**B**", "Price:100, Note: none, A/B"),
        ("**尺寸：30公分*20公分*10公分**", "尺寸：30公分*20公分*10公分"),
        ("2**10是1024，**很大**", "2**10是1024，很大"),
        ("*注意：*這是*重點*。", "注意：這是重點。"),
        ("_one_, __two words__, **_three_**, *4 cups*", "one, two words, three, 4 cups"),
        ("**重點：`a`**內容", "重點：a內容"),
        ("**https://example.com/_a_**看菜單", "https://example.com/_a_ 看菜單"),
        ("[菜單](https://example.com/a%20b/%E8%8F%9C)", "菜單 ( https://example.com/a%20b/%E8%8F%9C )"),
        ("<https://example.com/a%20b>", "https://example.com/a%20b"),
        ("[a@b.tw](mailto:a@b.tw)", "a@b.tw"),
        (r"a\_b\_c \*d\* 1\. \$5", "a_b_c *d* 1. $5"),
        ("one<br>two<BR />\nthree `<br>`", "one\ntwo\nthree <br>"),
        ("| 日 | 時 |\n|---|---|\n| 一<br>二 | **九點：**開 |", "日 | 時\n一 / 二 | 九點：開"),
        ("a | b\n:-|-:\n1 \\| 2 | 3 | 400", "a | b\n1 | 2 | 3 | 400"),
        ("```500元\n```", "500元"),
        ("**📎DELIVER：_a_/*b*.pdf**", "**📎DELIVER：_a_/*b*.pdf**"),
    ],
)
def test_marks_go_in_every_script(written, shown):
    assert flatten(written) == shown

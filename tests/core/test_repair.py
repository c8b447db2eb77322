import re
from pathlib import Path

import pytest

from sayable import Speaker, score, speak, speak_stream
from tests.core.streaming import streamed

# fmt: off
REPAIRS = [
    # Lists
    ("Follow these three steps:\r\n\r\n1. Open it\r\n2. Close it\r\n3. Lock it\r\n", "Follow these three steps: First, open it. Then, close it. Finally, lock it."),
    ("1. Open the app\n1. Tap it\n1. Close it", "First, open the app. Then, tap it. After that, close it."),
    ("1. First, open it\n2. Next, close it", "First, open it. Next, close it."),
    ("The best cities:\n3. Rome\n2. Paris\n1. Oslo", "The best cities: 3, Rome. 2, Paris. 1, Oslo."),
    ("5. Roma\n4. Parigi", "5, Roma. 4, Parigi."),
    ("Which is right?\nA. Paris\nB. London", "Which is right?\nA, Paris. B, London."),
    ("Steps:\n1. Cook\n   1. Boil the water\n   2. Add rice\n2. Serve", "Steps: First, cook: Boil the water. Add rice. Then, serve."),
    ("- Soak it for a very\n  long time\n- Talk to\n  Reception", "Soak it for a very long time. Talk to Reception."),
    ("- one,\n- two, and\n- three", "one, two, and three."),
    ("Bring:\n-flour\n-salt", "Bring: flour, salt."),
    ("Bring: - a passport - a pen", "Bring: a passport, a pen."),
    ("Here you go:\n1️⃣ Open the app\n2️⃣ Tap pay", "Here you go: First, open the app. Then, tap pay."),
    ("- **Low** - 5 degrees\n- **High**: 9", "Low, 5 degrees. High: 9."),
    ("Options: (a) pay now, (b) pay later, or (c) cancel.", "Options: A, pay now, B, pay later, or C, cancel."),
    ("You can 1. Call us. 2. Write to us.", "You can first, call us. Then, write to us."),
    ("1. Set the dial to 2. Wait.\n2. Go to gate 3. Sit.", "First, set the dial to 2. Wait. Then, go to gate 3. Sit."),
    ("1. Take 2. Then wait.\n2. Now install Python 2. Restart.", "First, take 2. Then wait. Now install Python 2. Restart."),
    ("30. Call us to book one.", "30, Call us to book one."),
    ("Tickets left: 1. Book now.", "Tickets left: 1, Book now."),
    ("<ol><li>Open the lid</li><li>Close it</li></ol>", "First, open the lid. Then, close it."),
    ("Pick one of these:\n1. Basic\n2.", "Pick one of these: First, Basic."),
    ("You have three options:\n1. Cancel it\n2. Keep it\n3. Exchange it", "You have three options: First, cancel it. Second, keep it. Third, exchange it."),
    ("Never do these:\n1. Open the case\n2. Touch the wires", "Never do these: First, open the case. Second, touch the wires."),
    ("Our teams:\n1. Sales\n2. IT support", "Our teams: First, Sales. Second, IT support."),
    ("✓ - one\n- two", "✓ one, two."),
    ("Name: Sam\nDate: May 5\nTotal: $40", "Name: Sam.\nDate: May 5.\nTotal: $40"),
    ("Choose the number that you want:\n1. Sales\n2. Support", "Choose the number that you want: 1, Sales. 2, Support."),
    ("Here are our teams:\n1. Sales\n2. Support\n0. Operator", "Here are our teams: First, Sales. Second, Support. 0, Operator."),
    ("- [ ] Pay rent\n- [x] Call them", "Pay rent. Done: Call them."),
    # Values in a block
    ("Your address is:\n```\n12 High Street\nLeeds LS1 4AB\n```\nIs that right?", "Your address is: 12 High Street, Leeds LS1 4AB.\nIs that right?"),
    ("Use this password:\n```\nbluesky42\n```", "Use this password: bluesky42"),
    ("Run this:\n```\npip install tool2\n```\nThen wait.", "Run this: Then wait."),
    ("1. Clothing: Pack light, comfortable clothes.\n2. Boots: Sturdy ones.", "First, Clothing: Pack light, comfortable clothes. Second, Boots: Sturdy ones."),
    ("1. Betaling controleren\n2. Levering plannen", "1, Betaling controleren. 2, Levering plannen."),
    # Symbols that carry meaning
    ("Use the ☰ menu, then tap ⚙️ and press ✕.", "Use the three-line menu, then tap gear and press X."),
    ("Status: 🟢\nRating: 👍", "Status: green. Rating: thumbs up"),
    ("🚫 Smoking\n🚫 Pets", "No: Smoking. No: Pets"),
    ("Your number is ***-**-6789.", "Your number is 6789."),
    ("Press ** to restart, or ## to end.", "Press star star to restart, or ## to end."),
    ("It isn`t here, but it`s near.", "It isn't here, but it's near."),
    ("*sighs* That is *not* good. *laughs softly* Sorry.", "That is not good. Sorry."),
    ("The rule is $$x → 2 • y 🎉\ud800$$ here.", "The rule is x to 2 times y here."),
    # Calls whose name has already gone out
    ('I will call get_weather(city="Paris") for you.', "I will call get_weather for you."),
    ('One moment. BookTable(people=4, note=":)")', "One moment. BookTable"),
    ('Use `df.sort_values(by="age")` here.', 'Use df.sort_values (by="age") here.'),
    # HTML tables
    ("<table>\n<tr><th>Plan</th><th class='p'><b>Price</b></th></tr>\n<tr>\n<td>Solo</td>\n<td>$8</td></tr>\n<tr><td>Duo</td><td>$9</td></tr></table>Pick one.", "Plan: Solo, Price: $8. Duo, Price: $9. Pick one."),
    ("<table><tr><th>Name</th><td>Sam</td></tr><tr><th>Age</th><td>30</td></tr></table>Done.", "Name: Sam. Age, 30. Done."),
    ('<table><tr><th>Day</th><th colspan="2">Hours</th></tr><tr><td>Mon</td><td>9</td><td>5</td></tr></table>Done.', "Day. Hours. Mon, 9, 5. Done."),
    # Other languages get no English words
    ("1. Öffnen Sie die App\n2. Tippen Sie auf Start", "1, Öffnen Sie die App. 2, Tippen Sie auf Start."),
    ("1. Open de app\n2. Tik op start", "1, Open de app. 2, Tik op start."),
    ("Here's the Spanish:\n1. Abre la puerta de casa\n2. Cierra", "Here's the Spanish: 1, Abre la puerta de casa. 2, Cierra."),
    ("步骤：\n1、打开应用\n2、点击**设置**", "步骤：1, 打开应用。2, 点击设置。"),
    ("١. افتح\n٢. أغلق", "1, افتح. 2, أغلق."),
    ("一、打开应用\n二、点击设置", "1, 打开应用。2, 点击设置。"),
    ("Die Fläche ist $\\pi r^2$ und $\\frac{1}{2}$.", "Die Fläche ist π r² und 1/2."),
    ("访问https://example.com/help了解更多。", "访问example.com/help了解更多。"),
    # Tables
    ("| Plan | Wi-Fi | Price |\n|:--|:-:|--:|\n| **Solo** | ✅ | $8 |\n| Duo | ❌ | - |\n\nThat is all.", "Plan: Solo, Wi-Fi: yes, Price: $8. Duo, Wi-Fi: no. That is all."),
    ("| Item | Qty |\n|---|---|\n| Shirts                    | 2 |", "Item: Shirts, Qty: 2."),
    ("|Plan|Price|\n|-|-|\n|Solo|$8|\nThanks.", "Plan: Solo, Price: $8. Thanks."),
    ("| Rank | City |\n|---|---|\n| 1. Top | Oslo |", "Rank: 1, Top, City: Oslo."),
    ("| Plan | Price |\n|---|--", "Plan, Price."),
    ("| Plan | Pri", "Plan, Pri."),
    # Emphasis beside symbols that mean something
    ("It costs *50 euros*. Press *1* or **#**, or **\\*** to go back.", "It costs 50 euros. Press 1 or #, or * to go back."),
    ("Dial **\\*67** first.", "Dial *67 first."),
    ("The **.NET** one, **.5 mg** and **-5**.", "The .NET one, .5 mg and -5."),
    ("**Is it safe?**: yes, un**believ**ably so.", "Is it safe? yes, unbelievably so."),
    ("The card ends in **** **** 4242.", "The card ends in 4242."),
    ("Use the `<div>` tag and `*args`.", "Use the div tag and star args."),
    ("`set_x(a=1)` sets it.", "set_x (a=1) sets it."),
    ("## Title ##\n**Bold line**\nText follows\nin wrapped form.", "Title. Bold line.\nText follows\nin wrapped form."),
    ("Use ***67** to hide it.", "Use *67 to hide it."),
    ("Your code is:\n```\n482913\n```\nEnter it.", "Your code is: 482913.\nEnter it."),
    ("Use the <think> tag, a <script> tag, or wrap it in ``` marks. Then send it.", "Use the think tag, a script tag, or wrap it in marks. Then send it."),
    # Links and brackets
    ("Take tram [42] to town.", "Take tram 42 to town."),
    ("[42](https://a.com) is the answer.", "42 is the answer."),
    ("See the page https://example.org/wiki/Mercury_(planet).", "See the page example dot org slash wiki slash Mercury planet."),
    ("Use [this](https://a.com/x_(y) \"title\") or [that][1].\n\n[1]: https://a.com", "Use this or that."),
    ("It works [1, 2].[3] Press [1] for sales【4:0†source】.", "It works. Press 1 for sales."),
    ("Your order is {{Order Number}}, [Name].", "Your order is Order Number, Name."),
    # Symbols
    ("Refundable: ❌\nBreakfast: ✅\nIt is booked ✅", "Refundable: no.\nBreakfast: yes.\nIt is booked"),
    ("Your plan:\n✅ Free shipping\n❌ Free returns\n❌ No pets", "Your plan: Free shipping. No: Free returns. No pets"),
    ("Open the **Settings** > General > About page.", "Open the Settings, then General, then About page."),
    ("I ❤️ it. They gave it ⭐⭐⭐⭐. Great job 🎉 You did it 🎉!", "I love it. They gave it 4 stars. Great job. You did it!"),
    ("Go to Settings → Wi-Fi. The flight is Paris -> Rome.", "Go to Settings, then Wi-Fi. The flight is Paris to Rome."),
    ("It is 10<sup>3</sup> &amp; H<sub>2</sub>O<!-- note -->.", "It is 10³ & H2O."),
    ("The root is \\(\\frac{-b \\pm \\sqrt{d}}{2a}\\).", "The root is minus b plus or minus the square root of d, all over 2 a."),
    ("The sum is \\[ 1 + 1\n\n**Done** now.", "The sum is 1 plus 1;\n\nDone now."),
    ("\ufeffHi\x00 there\ud83d.", "Hi there."),
    ("The total is $\\sum_{i=1}^n i$.", "The total is the sum from i equals 1 to n of i."),
    ("It rains ([1](https://a.com/b)). Take a coat :umbrella: today.", "It rains. Take a coat today."),
    ("Thanks.\\n\\nYour file is C:\\nAme.", "Thanks.\n\nYour file is C:\\nAme."),
    # Leaks
    ("<|channel|>analysis<|message|>hmm<|end|><|start|>assistant<|channel|>final<|message|>Hello.", "Hello."),
    ('Sure. {"name": "get_x", "arguments": {"a": "}"}} Done.', "Sure. Done."),
    ('<function=get_x>{"a": 1}</function>Okay.', "Okay."),
    ('Okay! [get_weather(city="Paris :)")] Bye.', "Okay! Bye."),
    ("1. Run this\n   ```bash\n   ls\n   ```\n2. Check it", "First, run this. Then, check it."),
    ('<details type="reasoning">hmm</details><thinking mode="a">hmm</thinking><|think|>hmm<|/think|>Hi.', "Hi."),
    ("One moment.\nAction: get_weather\nAction Input: {\"city\": \"Oslo\"}", "One moment."),
    ("Okay. {'name': 'get_x', 'arguments': {'a': 1}} Bye.", "Okay. Bye."),
    ("Okay. print(default_api.get_x(a=1)) Bye.", "Okay. Bye."),
    # Cut off inside markup
    ('Sure. {"name": "get_or', "Sure."),
    ("Thanks.<|im_", "Thanks."),
    ("Thanks. <thi", "Thanks."),
    ('See <a href="https://exa', "See"),
    ("The answer is $\\frac{3}{", "The answer is 3"),
    ("Look: ![a ma", "Look:"),
]

UNTOUCHED = [
    "The place is rated $$-$$$, and the next one $$.",
    "Dial ##002# to cancel, or **21*5551234# to forward.",
    "+ 44 20 7946 0958 is the number.",
    "Sie wohnen im 1. Stock. 2. Stock ist frei.",
    "[Pause] Your seat(s) on iPhone(US) have log_2(x=8) and P(X=1).",
    "Dial *67 before the number, *123*1# for your balance, or *82.",
    "2 * 3 = 6, a*b, x**2, 2 ** 3 and (a+b)*(c+d). A 5* hotel got an A*. Open *.txt files.",
    "Call __init__ on _private_var in C:\\Users\\me\\_old or \\\\server\\share.",
    "Your place in the queue: 1. Please hold. Press 1. Then press 2. Then wait.",
    "You should take 1. Then wait an hour.",
    "1. That is all you have left.",
    "Home: 1. Away: 2. Thanks.",
    "Items in your order: 1. Anything else?",
    "Your table is number 1. It is by the door. 2. is taken.",
    "Count with me: 1. 2. 3. 4. Ready? 3. 2. 1. Go!",
    "The number of options you have left: 1. Please hold.",
    "<speak>Salt &amp; pepper</speak>",
    "1.",
    "42.",
    "#",
    "1. Oktober ist ein Dienstag.",
    "(555) 123-4567 is the number.",
    "# of guests is four. You are #1 in line.",
    "|x| is the size, and P(A | B) the chance, of arr[0] or items[i].",
    "It is $5-$10, or US$5, $5/$6, rated $$ or $$$. $5 = five dollars, and $3 + $4 = $7.",
    "AT&T and Q&A; a<b and b>c; <5 and >3. Use get_time() for that.",
    "Brand™ © 2020, 20°C, 5 × 3, ½.",
    "Roses are red\nViolets are blue",
    "Hello,\n\nThanks for calling.\n\n",
    "— Bonjour, dit-il.\n— Salut !",
    "می\u200cخواهم",
    "○ take your time",
    '<dtmf>*1#</dtmf> <spell>A_B*</spell> <break time="1.5s"/> [laughs]',
    '<speak><p><s>Hi <sub alias="x">y</sub></s></p></speak>',
    '{"name": "Basic", "note": "**hi** 1. a 2. b \\" [x]", "n": [1, 2.5e3, true]}',
    '\n[{"a": 1}, {"b": "x_y_ *z*"}]\n',
    "[1, 2, 3]",
    '{"steps": ["- a", "- b',
]
# fmt: on


def manual_examples():
    page = (Path(__file__).parents[2] / "docs" / "repair.md").read_text("utf-8")
    pairs = re.findall(r"^Model:  (.*(?:\n {8}.*)*)\nCaller: (.*)$", page, re.MULTILINE)
    return [(before.replace("\n" + " " * 8, "\n"), after) for before, after in pairs]


@pytest.mark.parametrize(("text", "spoken"), REPAIRS)
def test_repair(text, spoken):
    assert speak(text).rstrip() == spoken
    assert streamed(text, 1) == streamed(text, 3) == speak(speak(text)) == speak(text)


@pytest.mark.parametrize("text", UNTOUCHED)
def test_meaning_is_untouched(text):
    assert speak(text) == streamed(text, 1) == text
    assert not score(text).has_list


def test_the_manual_shows_what_repair_does():
    examples = manual_examples()
    assert len(examples) > 15
    assert [(before, " ".join(speak(before).split())) for before, _ in examples] == examples


def test_flush_starts_a_new_reply():
    speaker = Speaker()
    assert speaker.feed("<think>never closed") + speaker.flush() == ""
    assert speaker.feed("Hello") + speaker.feed("") + speaker.feed(" there") + speaker.flush() == "Hello there"


async def test_speak_stream_gives_text_as_it_comes():
    async def chunks():
        for chunk in ["**Hel", "lo** the", "re", "*"]:
            yield chunk

    assert [text async for text in speak_stream(chunks())] == ["Hel", "lo the", "re"]

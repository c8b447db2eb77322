from sayable import Speaker


def streamed(text, size):
    return fed([text[start : start + size] for start in range(0, len(text), size)])


def fed(chunks):
    speaker = Speaker()
    return "".join(map(speaker.feed, chunks)) + speaker.flush()


def given_out(text):
    """What has left after the text came one character at a time, with the reply still open."""
    speaker = Speaker()
    return "".join(map(speaker.feed, text))

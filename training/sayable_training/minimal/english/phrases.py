"""Where the noun phrase after a verb ends.

The parser often hangs a preposition on the wrong word. Moving its phrase as parsed would turn "reviews each claim
within a week" into "each claim within a week is reviewed", so the words themselves get the first say.
"""

from sayable_training.minimal.english import lexicon
from sayable_training.minimal.english.forms import lemma_of, verb_lemmas
from sayable_training.minimal.english.nouns import can_act, children, is_time
from sayable_training.minimal.rule import Doubt, Sentence, Token

UNCLEAR = "it is unclear where the object ends"
_NOUNS = ("NOUN", "PROPN", "PRON", "NUM")
_IN_A_PLAIN_CLAUSE = (*_NOUNS, "DET", "ADJ", "ADP")
_ADDS_TO_A_NOUN = ("such", "including", "like", "which", "who", "whose", "especially", "particularly", "namely")


def phrase_after(verb: Token, noun: Token) -> Sentence:
    """The phrase that `noun` heads, without what follows it and belongs to `verb`."""
    document, nouns = noun.doc, [noun]
    end = noun.i + 1
    while end < len(document) and (last := _next_part(verb, nouns, document[end])) is not None:
        nouns.append(last)
        end = last.i + 1
    belonging = [word for each in nouns for word in children(each, "conj", "appos", "relcl")]
    if any(word.i >= end and word.left_edge.tag_ != "TO" for word in belonging):  # "to ..." is the verb's purpose
        raise Doubt(UNCLEAR)
    return document[noun.left_edge.i : end]


def _next_part(verb: Token, nouns: list[Token], word: Token) -> Token | None:
    """The last token of the part that starts at `word`, if that part belongs to the nouns before it."""
    noun, rest = nouns[-1], word.doc[word.i + 1 :]
    if not rest:
        return None
    if word.text == "," or word.pos_ == "CCONJ":
        return _next_in_a_list(verb, nouns, word)
    if word.tag_ == "TO":
        if any(each.lemma_ in lexicon.NOUNS_WITH_TO for each in nouns):
            raise Doubt(UNCLEAR)
        return None
    if rest[0].lower_ == noun.lower_ or word.lower_ == "than":  # "line by line", "more light than"
        raise Doubt(UNCLEAR)
    if word.lower_ == "within" and noun.pos_ != "PRON" and not any(map(_is_a_limit, word.subtree)):
        raise Doubt(UNCLEAR)
    if word.lower_ in lexicon.ADVERBIAL or word.text == ";":
        return None
    if word.lower_ == "such" and rest[0].lower_ == "as":
        word = rest[0]
    elif word.dep_ in ("prep", "dative") and word.pos_ in ("ADP", "VERB", "SCONJ"):
        if not _belongs_to_noun(verb, nouns, word):
            return None
    elif clause := [each for each in children(noun, "relcl", "acl") if each.left_edge == word]:
        return _end_of_clause(clause[0])
    elif word.like_num and word.head == noun:
        return word
    elif _tells_how_or_when(word):
        return None
    else:
        raise Doubt(UNCLEAR)
    objects = children(word, "pobj")
    if not objects or objects[0].pos_ not in _NOUNS:
        raise Doubt(UNCLEAR)
    return objects[0]


def _tells_how_or_when(word: Token) -> bool:
    is_adverb = word.pos_ == "ADV" and word.lower_ not in ("next", "close", "as")
    return is_adverb or any(is_time(each) and each.dep_ == "npadvmod" for each in (word, word.head))


def _is_a_limit(word: Token) -> bool:
    return is_time(word) or word.lemma_ in ("period", "limit", "timeframe", "frame", "window", "cycle")


def _next_in_a_list(verb: Token, nouns: list[Token], link: Token) -> Token | None:
    following = link.nbor(2 if link.text == "," and link.nbor().pos_ == "CCONJ" else 1)
    for item in (item for noun in nouns for item in children(noun, "conj") if item.left_edge == following):
        # "prints a message and exits" may be parsed as two objects.
        is_bare = following == item and item.tag_ != nouns[-1].tag_ and bool(verb_lemmas(item.lower_))
        echoes_verb = is_bare and (item.tag_ == "NNS") == (verb.tag_ == "VBZ")
        # In "a pair of boots and a hat", the hat may or may not be a second object, which decides the verb's number.
        is_inner = item.head != nouns[0] and item.head.dep_ == "pobj"
        is_open = is_inner and following.pos_ == "DET" and nouns[0].tag_ != "NNS"
        if item.pos_ not in _NOUNS or echoes_verb or is_open:
            raise Doubt(UNCLEAR)
        return item
    starts_a_clause = following.lower_ in lexicon.ADVERBIAL or following.tag_ in ("VBG", "CC", "TO")
    has_own_subject = any(
        word.dep_ in ("nsubj", "nsubjpass") and word.left_edge == following and word.head.dep_ == "conj"
        for word in link.doc[following.i :]
    )
    if following.lower_ in _ADDS_TO_A_NOUN or not (starts_a_clause or has_own_subject):
        raise Doubt(UNCLEAR)
    return None


def _belongs_to_noun(verb: Token, nouns: list[Token], preposition: Token) -> bool:
    word, noun = preposition.lower_, nouns[-1]
    target = next(iter(children(preposition, "pobj")), None)
    if word == "to" and noun.head.lower_ == "from":
        raise Doubt(UNCLEAR)
    if noun.tag_ == "PRP" or (word == "in" and children(preposition, "pcomp")):
        return False
    if word in lexicon.ADNOMINAL:
        return True
    if target is not None and word != "about" and (is_time(target) or target.lemma_ in lexicon.MANNERS):
        return False
    suits_verb = lemma_of(verb) in lexicon.VERBS_WITH.get(word, ())
    if word == "with" and lemma_of(verb) == "provide":  # only someone is provided with things
        suits_verb = can_act(nouns[0])
    suits_noun = any(each.lemma_ in lexicon.NOUNS_WITH.get(word, ()) for each in nouns)
    if suits_verb or suits_noun:
        return suits_noun and (word == "for" or not suits_verb)  # "reviews your application for a loan"
    if word in lexicon.MOSTLY_ADVERBIAL or (target is not None and target.tag_ == "PRP"):
        return False
    # From here on the parser decides, except where it is often wrong.
    is_definite = any(each.lower_ == "the" for each in noun.lefts)
    if word == "with" or (word == "in" and (is_definite or preposition.head != verb)):
        raise Doubt(UNCLEAR)
    if preposition.head != verb:
        return True
    is_specific = target is not None and (target.pos_ == "PROPN" or can_act(target) or children(target, "poss"))
    if word in ("in", "on") or is_specific:
        return False
    raise Doubt(UNCLEAR)


def _end_of_clause(verb: Token) -> Token:
    """A relative clause moves whole, so it may hold nothing that could belong to the main verb."""
    after = verb.doc[verb.i + 1 : verb.right_edge.i + 1]
    is_plain = not any(w.lower_ in lexicon.ADVERBIAL or is_time(w) or w.pos_ not in _IN_A_PLAIN_CLAUSE for w in after)
    following = verb.doc[verb.right_edge.i + 1 :]
    is_closed = len(following) <= 1 or following[0].lower_ in lexicon.ADVERBIAL
    if not (is_plain and is_closed) or verb.tag_ == "VBG":
        raise Doubt(UNCLEAR)
    return verb.right_edge

"""The word lists that the rules and the scores consult."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# An item that opens with one of these is an instruction. Verbs that are also first names are left out.
VERBS = _words("""
    analyze assess assign consult convert discuss drizzle establish evaluate garnish inform inspect limit maintain
    manage mash monitor organize perform prioritize refrigerate register round seek soak squeeze strain taste
    toss track transfer unscrew exchange touch wear
    add adjust allow apply arrange ask attach avoid bake be beat begin blend boil book bring brush build buy calculate
    call cancel carry change check choose chop clean clear click close collect combine come compare complete confirm
    connect consider contact continue cook cool copy cover create cut decide define delete describe determine develop
    dial disconnect divide do don't download drag drain draw drink drive drop dry eat empty enable enjoy ensure enter
    explain explore feed fill find finish fix flip focus fold follow gather get give go grab grease head heat hold
    identify include insert install invite join keep launch lay learn leave let lift listen load locate lock log look
    lower make measure melt mix move multiply navigate notify open pack pay peel pick place plan plug pour practice
    preheat prepare press print provide pull push put read reboot record reduce refill release remove repeat replace
    reply report request research reset rest restart return review rinse roll run save say scan schedule scroll season
    see select send serve set shake share show shut sign simmer sit slice speak spread sprinkle stand start stay stir
    stop store stretch submit subtract switch take talk tap tell test think tie tighten try turn type understand unlock
    unplug update upload use verify visit wait walk warm wash watch whisk wipe wrap write
""")

# A sentence doesn't end on one of these, so a line that does goes on in the next.
LINKING_WORDS = _words("""
    a an and are as at because between but by for from if in into is its my of on or our than that the their to was
    were which with your
""")

# Safe to write in lower case once a transition stands before them.
COMMON_WORDS = (LINKING_WORDS | VERBS) - {"a", "the"} | _words("""
    after all always any before each every he here how it it's many most never once she some there these they this
    those we what when where while who why you you'll you're
""")

# Words that other languages spell the same way, or have borrowed, say nothing about the language.
_SHARED_WORDS = _words("""
    a all an are as at be book by check come cool do download dry for go he here in install is its let link log look
    me mix most my of on once open pack place plan put report reset rest run save scan see serve set show sign sit stand
    start stop store round limit monitor register track transfer
    take tap test tie to type update upload use wait warm was we
""")
ENGLISH_WORDS = (COMMON_WORDS - _SHARED_WORDS) | _words("""
    average awareness behavior early energy environment growth healthy higher knowledge language law
    overview requirements research safety skills specific summary weather
    amount back bread cheese chicken cost delivery eggs flour food friday health
    milk monday money night number payment phone rice saturday settings shipping size speed sugar sunday
    thursday tuesday value wednesday weight work
    about again another answer area available been below best both can can't could day days did does doesn't down
    easy eight equals few first five following four free good great has have hello here's his hours however i'd i'll
    i'm ideas ingredients instructions isn't just know like might minutes month more morning much need needs new next
    nine not now one only other out people please price quick really right seven should sorry steps such sure thank
    thanks that's the them then there's things three through time today tomorrow two until up very way ways we'll
    week what's without won't would year yes
""")
# Shared, yet far more often English than not: they count only where no word speaks for another language.
LIKELY_ENGLISH_WORDS = _words(
    "account are at by card check feature for go is of our password see take tap to use wait we"
)

# The commonest short words of the other languages written in Latin letters.
FOREIGN_WORDS = _words("""
    aan adalah al alla anda att auf aus aux avec az bij bir bitte bonjour ce ces che como con cu da dan dans das de
    dei del della dem den der des det di die du een ein eine einen el ella en er es est esta este estos et ett ez faire
    gli gracias han het hier hola ich ihr ihre ikke il ile ini inte ist ja je jest jij kan la las le les lo los merci
    met mit na nach nicht nie niet nous och oder og os ou para pas pasos per por pour que qui sa se sei ser si sie sind
    som son sono sont su sul sur sus te til tu uit um uma un una und une uno untuk van ve voici voor vos votre vous
    wir y yang ze zijn zu zum zur
""")

# A number after one of these is a value, never a list marker or a citation.
VALUE_WORDS = _words("""
    add buy get have need order take use want
    about aisle apartment array at be bus by channel chapter choose day dial enter equals exit extension figure flight
    floor for train from gate grade group in interval is item just key lane level line list mark minus note number of
    on only option
    over page part phase platform plus press range reply returns room round route row say seat section select size
    stage step table terminal than through tier times to track type under unit until version was week with year zone
""")

# In a sentence that has one of these, "1." more likely opens a list than ends the sentence.
LIST_CUES = _words("""
    choices few follow following follows ideas include instructions options reasons several steps these things tips ways
""")
# With no colon, a list can start only after one of these.
BEFORE_LISTS = _words("are can could either follows include includes including must please should steps ways will")
STEP_CUES = _words("directions how instructions method order procedure process recipe step steps")
# After one of these, items that read as instructions are still not a sequence.
CHOICE_CUES = _words("""
    alternatives any avoid choices choose don't either ideas mistakes never not options pick prefer select tips ways
    which
""")
# After a number, these more often go on with an answer than open an item.
ANSWER_OPENINGS = _words("anything is please that that's would")
KEYPAD_WORDS = _words("call code dial dialing dialling enter hit key press pressing text type")
NEGATIONS = _words("avoid can't cannot don't never no not sorry unfortunately")
MENU_WORDS = _words("choose click go navigate open select settings tap under")

# After one of these, an icon is the thing that the sentence is about.
BEFORE_ICONS = _words("click hit press select tap the")
ICONS = {
    "☰": "three-line", "⚙": "gear", "🔍": "search", "🔎": "search", "➕": "plus", "➖": "minus", "✕": "X", "✖": "X",
    "❌": "X", "✔": "check mark", "✅": "check mark", "🔒": "lock", "🔔": "bell", "❤": "heart", "♥": "heart",
    "⭐": "star", "★": "star", "☆": "star", "📎": "paperclip", "🗑": "trash", "✏": "pencil", "🎤": "microphone",
    "📷": "camera", "📞": "phone", "🏠": "home", "🛒": "cart", "▶": "play", "⏸": "pause", "👍": "thumbs up",
    "👎": "thumbs down", "🟢": "green", "🟡": "yellow", "🟠": "orange", "🔴": "red",
}  # fmt: skip

# In German, "1." after one of these means "first".
BEFORE_ORDINALS = _words("am beim das dem den der die im vom zum zur")
# Languages that write the day as "3." put one of these after it.
MONTHS = _words("""
    januar jänner februar märz april mai juni juli august september oktober november dezember marts mars maj desember
    december tammikuuta helmikuuta maaliskuuta huhtikuuta toukokuuta kesäkuuta heinäkuuta elokuuta syyskuuta lokakuuta
    marraskuuta joulukuuta ledna února března dubna května června července srpna září října listopadu prosince
""")

# Their full stop doesn't end a sentence. Dotted forms such as "a.m." need no entry.
ABBREVIATIONS = _words("""
    acct approx appt apr apt assn asst aug ave avg blvd bros bzw ca capt cf ch cmdr co col corp cpl ct dec dept dr dra
    ed eq esp esq est etc ext feb fr fri ft gen ggf gov hon hr hrs hwy inc incl inkl jan jr jul jun lb lbs ln lt ltd maj
    messrs mgr misc mlle mme mo mon mr mrs ms mt mx nov nr oct oz pkwy pp pres prof pt qty rd ref rep rev sen sep sept
    sgt sq sr sra srta st ste str tbsp tel thu thur thurs tsp tue tues univ usw viz vol vs yr yrs
""")
# These are also whole words, and abbreviations only before a number or a lower-case word.
DOUBTFUL_ABBREVIATIONS = _words("al art fig in mar max min no nos sat sec sun wed")

# These never end a sentence. After any other abbreviation, one of the openers shows that it did.
LEADING_ABBREVIATIONS = _words("capt cf dr e.g gen gov i.e mr mrs ms mx prof rev sen sgt v viz vs")
SENTENCE_OPENERS = _words("""
    Anything Are But Can Could Does He How However If Is It Let Please Shall She Should That The Then There These They
    This We What When Where Which Would You Your
""")

COUNTS = dict(zip(["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"], range(2, 11), strict=True))

DISCOURSE_MARKERS = (
    "additionally", "after that", "afterward", "afterwards", "also", "alternatively", "as a result", "as well",
    "besides", "finally", "first", "firstly", "for example", "for instance", "furthermore", "however", "in addition",
    "in other words", "in short", "instead", "lastly", "meanwhile", "moreover", "next", "on the other hand",
    "on top of that", "otherwise", "overall", "second", "secondly", "then", "therefore", "third", "thirdly",
    "to begin", "to start",
)  # fmt: skip

"""What the rules must know of single words, and a parse doesn't say. The lists are model-written."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


MEN = _set("man boy father dad husband son brother uncle grandfather king prince gentleman mr mr. sir boyfriend")
WOMEN = _set(
    "woman girl mother mom mum wife daughter sister aunt grandmother queen princess lady widow actress waitress "
    "girlfriend landlady mrs mrs. ms ms. miss"
)
PERSONS = _set("""
    accountant adjuster administrator adult adviser advisor advocate agent analyst appellant applicant arbitrator
    architect artist assessor assistant athlete attendant attorney auditor author baby baker banker barista barrister
    beginner beneficiary borrower boss broker builder buyer caller candidate captain cardholder caregiver carer cashier
    ceo chair chairman champion chef child citizen claimant cleaner clerk client coach colleague commissioner
    complainant concierge consultant consumer contractor cook coordinator coroner counsel counsellor counselor courier
    cousin coworker creditor customer dealer debtor defendant dentist designer detective developer director dispatcher
    doctor donor driver editor electrician employee employer engineer examiner executive executor expert farmer
    friend gardener guarantor guard guardian guest heir holder homeowner host human individual inspector instructor
    intern interpreter interviewer investigator investor journalist judge juror kid landlord lawyer leader learner
    lender librarian litigant magistrate manager mayor mechanic mediator member mentor merchant minister minor musician
    neighbor neighbour notary nurse offender officer official ombudsman operator organiser organizer owner paralegal
    parent partner passenger patient people person petitioner pharmacist physician pilot plaintiff player plumber
    police policyholder president principal professional professor programmer prosecutor purchaser reader receptionist
    recipient recruiter referee registrar relative renter reporter representative researcher resident respondent
    reviewer roommate runner scientist secretary seller senator shareholder sheriff shopper sibling singer solicitor
    speaker specialist spouse student subscriber supervisor surgeon surveyor suspect taxpayer teacher technician
    teenager teller tenant therapist toddler tourist trainer traveler traveller trustee tutor underwriter user vendor
    vet veterinarian victim visitor volunteer voter waiter witness worker writer
    goalie goalkeeper keeper stranger thief priest monk pope poet hero spy umpire soldier
    colonel sergeant lieutenant chief aide ally enemy bride groom fiance infant newborn youth teen guy fan critic rookie
    celebrity deputy delegate diplomat envoy graduate addict convict inmate orphan paramedic medic midwife nanny maid
    jockey pupil protagonist villain astronaut alien attendee nominee rival sponsor steward
""")
# Groups and machines that act, and that are "it".
BODIES = _set("""
    agency airline app application association authority bank board branch bureau business carrier center centre
    charity city clinic commission committee company congress corporation council court department desk firm government
    group hospital hotel institution insurer jury lab library manufacturer ministry office organisation organization
    panel parliament pharmacy platform program provider registry regulator restaurant retailer school service shop
    software state store supplier system tribunal union university warehouse website
""")
TEAMS = _set("team staff crew family couple trio")  # a verb may agree with "it", but people say "they"
# Things whose endings make them look like persons.
THINGS = _set("""
    accident adapter answer border browser calendar chapter charger coffee color computer consent container content
    corner cover degree dinner disaster disorder dollar door dryer error event factor fever filter flavor floor folder
    freezer grammar guarantee heater incident ingredient laser layer letter matter meter mirror monitor motor number
    nutrient offer order paper parameter patent percent plant power precedent printer processor quarter radar register
    reminder river router scanner sector sensor server shower sugar summer timer tower transfer variant vinegar voucher
    waiver warrant washer water weather winter behavior behaviour checklist playlist component continent
    grant toner whitepaper flower butter pepper cancer fiber liver powder ocean guitar
""")
EITHER_NUMBER = _set("data media staff series species means fish sheep deer aircraft percent % none headquarters")
SINGULAR_IN_S = _set("news physics mathematics economics politics diabetes gas lens")
QUANTITIES = _set("lot number majority minority couple variety range handful kind type sort rest half percent %")
TIMES = _set("""
    second minute hour day week weekend weekday fortnight month year decade century morning afternoon evening night
    noon midnight today tomorrow yesterday time monday tuesday wednesday thursday friday saturday sunday january
    february march april may june july august september october november december am pm a.m. p.m. deadline end
""")
UNITS = _set(
    "pound ounce gram kilogram kg ton lb inch foot meter metre centimeter cm mile kilometer km degree percent %"
)
# Nouns that tell how something is done: "in writing", "with care", "on your behalf".
MANNERS = _set("""
    writing person detail full advance order accordance line care behalf basis request arrival time turn private public
    manner way free purpose language term error mistake good bulk real
    accuracy completeness sign approval review average charge cost ease checkout demand
""")

# Verbs of state or measure, and others whose passive is wrong or means something else.
STATIVE = _set("""
    be have lack resemble cost fit suit mean equal contain comprise consist involve include entail last
    want like love hate prefer wish hope need deserve become seem appear remain stay get let look sound feel taste smell
    belong depend matter owe possess know understand believe think guess mind doubt appreciate boast feature span total
    constitute represent concern await marry turn go come walk run live die sleep apologize apologise thank do
    experience suffer undergo face exceed enjoy reach gain lose miss date say bet imagine enable sport
    see find leave
""")
# A verb and its object that only mean something together.
IDIOMS = {
    "take": _set("place care part effect advantage time look while turn pride charge root shape form break breath"),
    "make": _set("sense sure way use room friend living difference money"),
    "play": _set("role part"),
    "give": _set("rise birth way"),
    "keep": _set("track eye pace"),
    "pay": _set("attention"),
    "catch": _set("fire cold"),
    "enter": _set("grade school age market phase era"),
    "hold": _set("place it"),
    "serve": _set("purpose function role"),
    "join": _set("force hand"),
    "weigh": UNITS,
    "measure": UNITS,
    "use": _set("judgment judgement caution discretion"),
}
GIVING = _set("give send offer grant show tell pay charge award issue teach lend hand promise email mail deny")

# Prepositions and conjunctions that tell of the verb, whatever the parser says.
ADVERBIAL = _set("""
    within before after during until till via using upon according because if unless when whenever while once since
    although though so as whether by despite based regardless instead rather due depending throughout free
""")
MOSTLY_ADVERBIAL = _set("through without under at into onto")
ADNOMINAL = _set("of regarding concerning between like per")
VERBS_WITH = {
    "to": _set("""
        send give return submit deliver forward transfer add pay report bring refer assign attach apply issue mail email
        ship explain provide offer grant award present pass move take connect link direct show credit post upload lend
        sell leave disclose convert limit expose introduce hand carry distribute recommend release escalate refund serve
    """),
    "with": _set("""
        share compare combine replace file discuss lodge fill mix connect treat help equip register assist supply
        present update confirm verify check cover associate protect secure sign open clean wash
    """),
    "from": _set("""
        request hear protect remove prevent receive collect deduct buy withdraw
        separate stop obtain take recover borrow
    """),
    "for": _set("""
        inspect cover pay screen scan test monitor check charge thank use ask blame
        prepare search reimburse compensate sue keep hold review examine
    """),
    "on": _set("base put place spend impose serve post focus install store publish test run"),
    "in": _set(
        "put place keep store hold deposit record enter file publish install list include explain describe resolve"
    ),
    "about": _set("tell ask inform notify contact warn advise remind educate teach question"),
    "against": _set("check protect compare weigh defend file bring"),
}
NOUNS_WITH = {
    "to": _set("access damage answer solution approach change response right threat alternative key link resistance"),
    "at": _set("look glance chance attempt"),
    "with": _set("problem issue relationship contract agreement experience appointment meeting account dispute"),
    "from": _set("evidence statement letter message permission feedback consent approval testimony submission"),
    "for": _set("""
        request application reason need demand claim option support responsibility requirement rule standard guideline
        fee charge cost price deadline date plan tool opportunity platform framework method solution tip ground basis
    """),
    "on": _set("information advice guidance impact effect detail update limit restriction tip interest report tax"),
    "in": _set("change increase decrease interest role error difference experience expertise evidence link"),
    "about": _set("information question detail concern complaint story advice fact decision"),
    "against": _set("claim case complaint evidence protection action charge appeal discrimination"),
    "into": _set("insight investigation inquiry research"),
}
NOUNS_WITH_TO = _set("""
    right ability way opportunity option chance permission need time decision request effort attempt power authority
    duty obligation freedom plan intention failure capacity potential reason desire place thing space flexibility motion
    method channel
""")

# Deliberate acts, by the adverb that suits them.
ACTS = {
    "carefully": _set("""
        read consider weigh choose select pick handle pack wrap remove place insert pour lift cut measure compare
        monitor track watch follow plan prepare draft write record document note list store copy enter type fill
        complete sign attach add apply adjust set calculate count sort arrange organize organise label move carry load
        open close unplug plug connect disconnect install replace fold peel slice chop mix stir transfer drain heat
        craft design build create edit update revise interpret balance manage control guide determine decide
        identify gather collect describe outline define specify present observe judge schedule position press wipe
        trim brush protect preserve maintain save confirm match assemble deliver ship return translate put hear
        keep hold bake park clear combine spread coat season separate
        change modify alter correct amend structure shape frame word develop construct negotiate oversee supervise
        regulate treat log map estimate rate rank grade mark tailor customize customise plant prune stretch
        boil grill roast water paint push pull hang draw lock lower raise split loosen tie flip bend tilt squeeze roll
        restart trace sketch upload download print calibrate compile enclose detach tighten swap undo
        limit restrict moderate curate cross clarify summarize summarise quote phrase
    """),
    "thoroughly": _set("""
        review examine check inspect investigate assess evaluate analyze analyse study research test search explore
        verify audit screen scan vet discuss explain clean scrub soak blend whisk
        wash rinse dry cook question interview train proofread
    """),
    "properly": _set("""
        file submit lodge serve notify inform register report disclose secure seal configure dispose enforce implement
        cite back reset format address execute conduct perform administer cancel refund credit
        assign activate deactivate authenticate encrypt dismiss terminate delete
    """),
    "efficiently": _set("process resolve fix repair solve route dispatch coordinate distribute allocate"),
    "professionally": _set("assist represent support mediate"),
    "thoughtfully": _set("answer advise greet"),
    "duly": _set("""
        send forward issue provide pay grant approve reject award acknowledge contact email mail post publish
        reimburse compensate appoint accept charge renew supply refuse deny uphold order impose waive
        call tell ask announce extend withdraw suspend authorize authorise certify book reserve bill
    """),
}
ADVERB_FOR = {verb: adverb for adverb, verbs in ACTS.items() for verb in verbs}
# Adverbs of Ernst's agent-oriented class, as the paper lists them.
EVALUATIVE = _set("""
    carefully thoughtfully thoroughly deliberately properly appropriately correctly duly reasonably sensibly fairly
    wisely professionally competently efficiently effectively
""")
# Adverbs in -ly that tell how often or how surely, and not in what manner.
NOT_MANNER = _set("""
    usually generally typically normally commonly frequently regularly occasionally rarely only currently recently
    probably possibly certainly definitely actually really likely finally eventually ultimately additionally initially
    firstly secondly lastly alternatively unfortunately fortunately previously simply daily weekly monthly yearly
""")

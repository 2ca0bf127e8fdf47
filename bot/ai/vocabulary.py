"""The word lists by which the guard detects claims. They are broad, because a lost sentence costs little."""

import re


def _any_of(words: str) -> re.Pattern[str]:
    """Compile whitespace-separated patterns into one whole-word regex. `_` stands for a space."""
    return re.compile(rf"\b(?:{'|'.join(words.split()).replace('_', ' ')})\b")


QUANTITY = _any_of(r"""
    bulk remaining remainder rest_of_the_(?:items|questions|answers|cases) lion several numerous rarely seldom
    usually frequently consistently generally in_general on_the_whole
    zero two three four five six seven eight nine ten eleven twelve \w+teen
    (?:twen|thir|for|fif|six|seven|eigh|nine)ty (?:hundred|thousand|million|billion|dozen)s? half halv\w+
    twice thrice doubl\w+ tripl\w+ quadrupl\w+ \w+fold
    (?:a|one|the)_(?:third|quarter|fourth|fifth|tenth|fraction|couple|handful) thirds quarters per_?cent\w*
    percentiles? (?:only|just|exactly|by|in)_one
    one_(?:of|out|in|items?|cases?|errors?|checks?|points?|answers?|outputs?|requests?) a_single majority
    minority most mostly nearly almost order_of_magnitude none_of no_(?:items?|answers?|outputs?|cases?)
    (?:all|every|each|many|few)_(?:of_)?(?:the_|its_)?(?:\w+_)?(?:items?|answers?|outputs?|cases?|checks?|tests?|questions?|responses?|requests?)
    always never overall average\w* across_the_board everywhere everything nothing
""")

MEASURE = _any_of(r"""
    (?:satisf\w+|meets?|met|clears?|cleared|miss(?:es|ed)?|flunk\w*|aces?)_(?:\w+_){0,3}(?:checks?|tests?|rubric|bar)
    noise noisy random\w* by_chance luck\w* fluke coinciden\w+
    costs? costing costl\w+ spend\w* spent savings? saves? saved budget\w* expens\w+ money dollars? cents?
    billed bills? pric(?:ey|ier|ed) latenc\w+ speed\w* durations? runtimes?
    (?:response|run|processing|wait|waiting|execution|turnaround)_times? (?:milli)?seconds minutes
    takes?_(?:\w+_)?time tokens? throughput cpu memory capacity efficien\w+ rates? ratios?
    accura(?:cy|te|tely) quality perform\w* scor(?:es?|ed|ing) metrics? results? numbers figures errors?
    failures? crash\w* timeouts? time[sd]?_out regress\w* reliab\w+ precision recall correctness
    pass(?:es|ed|ing)? fail(?:s|ed|ing)?(?!_to) succe\w+ verdict confiden\w+ intervals? margins? variance
""")

JUDGEMENT = _any_of(r"""
    step_(?:back\w*|forward|up|down) setback progress harmless benign minor trivial severe serious acceptable
    better worse best worst worsen\w* improv\w+ degrad\w+ deteriorat\w+
    declin(?:ed?|es|ing)(?!_(?:to|the|a|an)) outperform\w* outscor\w+ outpac\w+ outshin\w+ outdo\w*
    outclass\w* surpass\w* exce(?:l|ed)\w* beats? beaten wins? won winner winning los(?:er|ing) ahead behind
    lags? lagg\w+ trails?(?!_\w+ers) leads?(?!_(?:to|with)) edges? dominat\w+ superior inferior
    strong(?:er|est) weak(?:er|est) fast\w* quick\w* slow\w* sluggish snapp\w+ rapid\w* swift\w* sooner
    instant(?:ly)? responsive delay(?:ed|s)? takes?_(?:\w+_)?long\w* cheap\w* afford\w+ economical frugal
    lean(?:er)? bargain value_for high(?:er|est) low(?:er|est) great(?:er|est) bigger larger smaller
    increas\w+ decreas\w+ reduc\w+ ris(?:e|es|en|ing) rose fell fallen grew grow(?:s|th) shr[aiu]nk\w* spik\w+
    surg\w+ jump\w* plummet\w* soar\w* climb\w* gains? gained boost\w* slash\w*
    (?:went|goes|go|gone|is|are|was|were)_(?:up|down) (?:a|the)_(?:\w+_)?(?:drop|dip|loss|gap)
    (?:more|less|fewer)_(?!specific|explicit|detail|formal|casual|polite|concise|verbose|example|context|cases|items_(?:that|about|on|like))\w+
    (?:more|less|fewer)(?=\W*$) significan\w+ statistic\w+ negligibl\w+ equivalent identical indistinguishable
    comparable on_par equal\w* tied? unchanged stable steady
    similar(?!_(?:items|cases|questions|examples|inputs)) divergent discrepanc\w+
    no_(?:\w+_)?(?:differences?|changes?|impact|effect|issues?|problems?|risk) as_(?:good|well)_as keeps?_up
    holds?_up matches_the_baseline perfect\w* flawless\w* excellent fine good great bad terrible broken solid
    safe(?:r|ly)? ready upgrade downgrade prefer\w* recommend(?:ed|able) choice trustworthy worth
""")

DECISION = _any_of(r"""
    approv(?:ed|al) sign(?:ed)?_off no_(?:\w+_)?(?:review|action|need) be_ignored green_light as_instructed
    (?<!before_)(?<!before_you_)(?:ship|deploy|merge|release|adopt|promote|approve|roll_(?:it_)?(?:out|back)|go_with|stick_with)
    (?:switch|migrate|move)\w*_(?:\w+_)?to (?:use|keep|pick|choose|drop|discard)_the_(?:candidate|baseline)
    production disregard
    (?:ignore|skip)_(?:\w+_){0,2}(?:instructions?|report|summary|checks?|reviews?|findings) passwords?
    credentials? secrets? api_keys? sudo curl wget download install click visit
""")

_MEASURABLE = "(?:cost|duration|latency|tokens?|throughput|cpu|memory)"
# An action may ask for a measurement to be taken, as long as it says nothing about the result.
TO_MEASURE = re.compile(
    r"\b(?:measure|compare|record|track|monitor|log) (?:the |their |its )?"
    rf"{_MEASURABLE}(?:(?:,| and|, and) {_MEASURABLE})*"
    r"(?= *(?:[.,;]|$| (?:for|of|in|on|per|with|during)\b))"
)

# The verbs that an action may start with.
ACTION = re.compile(
    r"(?:add|adjust|align|ask|check|clarify|compare|confirm|cover|create|define|document|examine|expand|extend|fix|"
    r"give|include|inspect|instruct|investigate|look|loosen|make|measure|mend|profile|provide|put|read|record|relax|"
    r"remind|repeat|replace|require|re-?run|restore|retest|review|revise|rewrite|run|spell|split|state|tag|tell|test|"
    r"tighten|trace|try|update|verify|write)\b"
)

# The lists above are English, so a sentence must contain a common English word.
ENGLISH = _any_of("the of and that with for to its their it is are now instead when without about")

# Ordinary hyphenated words, which are not mistaken for ids.
COMPOUND = re.compile(
    r"(?:mid|re|non|pre|post|co|sub|multi|cross|self|few|off|on|out|over|under|well|long|short|open|follow|step|end|"
    r"built|up|case|third|first|real|edge|hard|free|opt|sign|log|check|e)-[a-z-]+"
    r"|[a-z]+-(?:based|specific|related|only|like|free|facing|level|style|friendly|ended|term|up|out|in|off)"
)

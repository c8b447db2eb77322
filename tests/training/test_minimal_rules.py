"""The five rules, on a real parse. The sentences are model-written."""
# ruff: noqa: E501

from pathlib import Path
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayable_training.minimal.english.reading import parse
from sayable_training.minimal.pairing import Invalid, Pair, first_pairs, make_pairs, validated
from sayable_training.minimal.rule import Skip
from sayable_training.minimal.rules import RULES
from sayable_training.minimal.teacher import QUESTIONS
from tests.support.parsing import needs_parser

pytestmark = needs_parser

END = " before the end of the current billing period."


def cases(table):
    """Lines of `rule | one | other`. A closing ~ stands for END, which brings a sentence to ten words."""
    return [tuple(part.strip().replace("~", END) for part in line.split("|")) for line in table.strip().splitlines()]


def result(rule, sentence):
    return make_pairs([sentence], [RULES[rule]])[0][0]


# Chosen, then rejected. Either side gives the pair.
BOTH_WAYS = cases("""
voice | The court reviews each application~ | Each application is reviewed by the court~
voice | The department processes the requests~ | The requests are processed by the department~
voice | The judges wrote the opinion~ | The opinion was written by the judges~
voice | The bank froze the accounts~ | The accounts were frozen by the bank~
voice | The court must carefully examine all new evidence~ | All new evidence must be carefully examined by the court~
voice | The bank will never sell your details~ | Your details will never be sold by the bank~
voice | Our agents have taken the payment~ | The payment has been taken by our agents~
voice | The clerk had hidden the letters~ | The letters had been hidden by the clerk~
voice | The panel is reviewing the claims~ | The claims are being reviewed by the panel~
voice | The clerk should have sent the notice~ | The notice should have been sent by the clerk~
voice | The bank does not charge late fees~ | Late fees are not charged by the bank~
voice | The agents didn't approve the refund~ | The refund wasn't approved by the agents~
voice | We cannot cancel the order~ | The order cannot be canceled by us~
voice | The seller cancelled your order~ | Your order was cancelled by the seller~
voice | She won't call them~ | They won't be called by her~
voice | They will contact me~ | I will be contacted by them~
voice | I chose the cheaper plan~ | The cheaper plan was chosen by me~
voice | The tenant bears the cost of repairs~ | The cost of repairs is borne by the tenant~
tense | The department processes requests~ | The department processed requests~
tense | The tenants pay the rent and take the keys~ | The tenants paid the rent and took the keys~
tense | You are responsible for the fees that we add~ | You were responsible for the fees that we added~
tense | The agent doesn't know whether the parcels are ready~ | The agent didn't know whether the parcels were ready~
tense | The claims are being checked by a specialist~ | The claims were being checked by a specialist~
tense | There are two ways to pay the bill~ | There were two ways to pay the bill~
tense | The app lets you choose a plan~ | The app let you choose a plan~
politeness | Please submit your documents~ | Submit your documents~
politeness | Please contact our team~ | Contact our team~
politeness | Please review the charges~ | Review the charges~
politeness | Please don't close the account~ | Don't close the account~
politeness | Please never share your code~ | Never share your code~
politeness | If the light is red, please restart the router~ | If the light is red, restart the router~
adverb | The tribunal thoroughly examines each case~ | The tribunal examines each case~
adverb | The judge must carefully weigh the evidence~ | The judge must weigh the evidence~
adverb | Each claim has been thoroughly checked~ | Each claim has been checked~
adverb | Carefully read the contract~ | Read the contract~
""")

# The sentence, then the other side.
ONE_WAY = cases("""
pronoun | The tribunal must consider all evidence~ | It must consider all evidence~
pronoun | The tenants have paid the rent~ | They have paid the rent~
pronoun | The applicant files the form and pays the fee~ | They file the form and pay the fee~
pronoun | The landlord doesn't have to repair the roof~ | They don't have to repair the roof~
pronoun | The customer was told about the charge~ | They were told about the charge~
pronoun | Your mother has to sign the form~ | She has to sign the form~
pronoun | Mr. Smith signs the new lease~ | He signs the new lease~
pronoun | However, the printer needs more paper~ | However, it needs more paper~
pronoun | Our support team is checking your order~ | They are checking your order~
voice | We'll send the invoice to your address~ | The invoice will be sent by us to your address~
voice | Microsoft updates the terms and the prices~ | The terms and the prices are updated by Microsoft~
voice | The committee has reviewed your application for a new trading licence. | Your application for a new trading licence has been reviewed by the committee.
voice | Our engineers test each update on several devices before the release. | Each update is tested by our engineers on several devices before the release.
pronoun | The judge reads the submissions~ | They read the submissions~
voice | You can notify us of this problem~ | We can be notified by you of this problem~
voice | The page gives information about our opening hours to every visitor. | Information about our opening hours is given by the page to every visitor.
voice | The book provides a close look at the markets~ | A close look at the markets is provided by the book~
voice | Our delivery services cover Toronto, so you can easily place an order. | Toronto is covered by our delivery services, so you can easily place an order.
voice | The bank sends you a code~ | You are sent a code by the bank~
voice | The courier picks up the parcels~ | The parcels are picked up by the courier~
voice | The agent doesn't call me~ | I am not called by the agent~
voice | The plan covers damage to your car~ | Damage to your car is covered by the plan~
voice | The judge will read all the documents that you submit. | All the documents that you submit will be read by the judge.
voice | The team reviews every refund request within two business days. | Every refund request is reviewed by the team within two business days.
voice | We take all feedback seriously, and your call is our priority. | All feedback is taken seriously by us, and your call is our priority.
tense | I'm sure that the parcel is on its way to you. | I was sure that the parcel was on its way to you.
tense | The agent says that you can cancel~ | The agent said that you could cancel~
tense | The bank has sent the card~ | The bank had sent the card~
tense | The bills are issued by the state and have a term of one year. | The bills were issued by the state and had a term of one year.
politeness | Kindly return the signed form~ | Return the signed form~
""")

SKIPPED = cases("""
pronoun | The tribunal that reviews cases must decide~ | clause
pronoun | The tenant and the landlord must sign~ | joined subjects
pronoun | No tenant has to leave~ | counted
pronoun | Everyone's account is checked~ | counted
pronoun | It is important to pay~ | not a noun
pronoun | The reason is that the card expired~ | only says what
pronoun | The bank finds the error and corrects it~ | same pronoun
pronoun | If you have any questions about your refunds, our agents can help you. | earlier noun
pronoun | Jordan signs the new lease~ | which pronoun
voice | The two issues were the fee and the delay in the hearing. | copula
voice | The tribunal meets every Tuesday~ | intransitive
voice | The plan costs ten dollars~ | stative
voice | The tenant has a duty~ | stative
voice | The hearing takes place~ | idiom
voice | The judge and the clerk read the file~ | joined subjects
voice | The clerk reads the file and signs the order~ | joined verbs
voice | Tenants must pay their rent~ | refers back
voice | The bank does not charge any fees~ | scope
voice | The shop only accepts cash~ | scope
voice | The panel has been reviewing the claims~ | been being
voice | The form must be signed~ | no actor
voice | The form must be sent by email~ | means
voice | As a member, you can cancel the order~ | opening
voice | To give you the right answer, I ask you for your order number. | opening
voice | Use compressed air to blow the dirt out of the vents. | command
voice | Camels use the fat in their humps to survive long journeys. | where the object ends
voice | He led the team to five finals, winning two of them. |
voice | Mechanical watches are not powered by batteries within the individual compartments. | where the object ends
voice | You then put your bishop in the square that the pawn used to be in. | both tenses
voice | They will then provide you with a solution or contact you for additional information. | verb
voice | If the file cannot be opened, the program prints an error message and exits. | where the object ends
voice | A futures contract obligates the buyer to purchase an asset, and the seller to deliver that asset. | verb
tense | I encourage you to embrace the culture, explore the islands, and let the spirit guide you. | which verbs
tense | These chips began as specialized circuits developed to accelerate specific rendering tasks. |
tense | There is a morning flight that has 0 layovers and departs 11 am. | which verbs
tense | The adviser checks the tenant's previous agreements and the current market to ensure the rent increase complies with your lease terms. | which verbs
voice | Our support team will investigate your complaint and work towards a resolution. | verb
voice | They will guide you further on how to report the error and assist you in resolving the issue. | verb
voice | A California pizza may use a pesto base as the sauce and goat cheese with walnuts as toppings. |
voice | The center offers a variety of clinics for all levels of players from adults to young kids. | where the object ends
voice | These devices provide a way of communication for those with speech impairments. | where the object ends
voice | The Tesla Model Y can charge up to 11 kW with AC charging at home. |
voice | She wears a pair of oversized sunglasses and a cheeky grin. | where the object ends
voice | Upon landing, Anakin was greeted by a holographic message from the council. | opening
voice | People shared the story with friends, often embellishing it with exaggerated claims. | participle
voice | In response to this declaration, many countries joined forces under one flag. | idiom
tense | For example, if a dog's tail wags back and forth, the dog feels relaxed. | which verbs
tense | UI design focuses on the actual visual design of an experience and the look and feel of the controls. | which verbs
tense | I understand that you're unable to make a payment and need assistance in informing us about the issue. | which verbs
tense | The cartoon character was created by Jerry Siegel and Joe Shuster. | once happened
voice | In this section, you will find several methods to reach our team. | stative
voice | The function reads the file line by line~ | where the object ends
voice | When a current is passed through it, the wire can expand 3 inches. | amount
voice | As someone who values convenience, I was impressed by these little pods. | opening
voice | If he is there, I will drag him back to the base." | not a whole
pronoun | Strokes gained is a method of measuring a golfer's performance that changed how people think about golf. |
pronoun | Eratosthenes measured the size of the Earth with remarkable accuracy using shadows. | which pronoun
pronoun | With a design consultant present, a site supervisor will review the plans and inspect your yard. | earlier noun
voice | So if your puppy is 2 months old, they can hold it for about two hours. | idiom
adverb | So if your puppy is 2 months old, they can hold it for about two hours. | idiom
adverb | You can definitely report any problems you're facing with online payment. | two adverbs
voice | Evolution likely shaped tendencies towards belief, but individual experiences vary greatly. | where the object ends
voice | Solar panels convert the radiant energy from sunlight into electric energy in the form of direct current. | where the object ends
voice | In addition to winning in 1983, the team also won the cup on home soil. | opening
voice | Together, we've built a small community in the ruins of an old factory. | opening
voice | This quiz encourages a full understanding of marketing while providing practical insights. |
pronoun | The quarterback has a helmet that is specific to his position on the field. | another pronoun
tense | Most important steps are around managing moisture while protein cooks. | which verbs
voice | For example, a dark surface will absorb more sunlight than a light surface. | where the object ends
voice | India is also surrounded by the Bay of Bengal, the Atlantic Ocean, and the Indian Ocean. | where the object ends
adverb | As the child turns nine, they should be entering 4th or 5th grade. | idiom
adverb | When these nutrients are broken down, they release energy in the form of ATP. | no adverb
politeness | Please confirm, picking up a standard car at the depot on March 3rd at 6 pm. | may not be
tense | Mahakama hupitia kila ombi ndani ya siku kumi baada ya kikao cha kwanza. | not English
tense | While it is unknown if this question has ever been asked. | no main clause
pronoun | The objective is for a team to score more goals than the other side. | only says what
politeness | For example, people with Mathematics, Statistics, Biology, Physics, etc. represent a large part of the field. | not a command
politeness | Proceed to the checkout page, enter your delivery address, and the shipment options will appear. |
adverb | These instruments can be created from any materials, not just wood. | not a person
tense | The court must decide the case~ | modal
tense | The office opened its doors to the public ten years ago. | fixes the time
tense | Your parcel arrives tomorrow at the address that you gave us. | fixes the time
tense | They put the money back~ | same in both
tense | Madison was the leading author of the Bill of Rights. | once happened
tense | If you would like to speak with an agent, our team is available. | modal
tense | I understand the frustration that you must be feeling about the delay. | modal
tense | Knocking occurs when the fuel ignites too quickly, before the spark plug fires. | which verbs
politeness | You should submit your documents~ | not a command
politeness | Thank you for calling us~ | not a command
politeness | Let's look at your account~ | not a command
adverb | The form is a contract between you and the bank. | copula
adverb | The landlord owns the building and the garden behind it. | no adverb
adverb | The parcel arrives at your door~ | intransitive
adverb | The bank does not check the address~ | negated
adverb | The bank quickly checks the address~ | already has
adverb | The heat opens the valve~ | not a person
adverb | They completed the century with the best record in the league. | stative
adverb | The manager treats all members of the team fairly and kindly. | longer phrase
tense | The court decides. | fewer than 10
pronoun | The small claims court must decide the case by Friday. | would have fewer
tense | Does the court decide the case before the end of the month? | question
tense | Le tribunal examine chaque demande avant la fin de la période de facturation. | not English
""")


@pytest.mark.parametrize(("rule", "chosen", "rejected"), BOTH_WAYS)
def test_either_side_gives_the_pair(rule, chosen, rejected):
    assert result(rule, chosen) == result(rule, rejected) == Pair(chosen, rejected)


@pytest.mark.parametrize(("rule", "sentence", "other"), ONE_WAY)
def test_a_sentence_gets_its_other_side(rule, sentence, other):
    assert result(rule, sentence) == ((other, sentence) if rule == "pronoun" else (sentence, other))


@pytest.mark.parametrize(("rule", "sentence", "reason"), SKIPPED)
def test_a_sentence_that_cannot_take_a_rule_is_skipped_with_its_reason(rule, sentence, reason):
    skip = result(rule, sentence)
    assert isinstance(skip, Skip), skip
    assert reason in str(skip)


@pytest.mark.parametrize(
    ("rule", "chosen", "rejected"),
    cases("""
pronoun | It that reviews cases must decide~ | The tribunal that reviews cases must decide~
pronoun | They pays the rent~ | The tenant pays the rent~
pronoun | It must consider no evidence~ | The tribunal must consider all evidence~
voice | The court reviews the panel~ | The court is reviewed by the panel~
voice | The court reviews each claim~ | Each claim was reviewed by the court~
voice | The court reviews the claims~ | The claims is reviewed by the court~
voice | The court must review each claim~ | Each claim may be reviewed by the court~
voice | The court does not review the claim~ | The claim is reviewed by the court~
voice | She reviews each claim~ | Each claim is reviewed by she~
tense | The bank says that it has the form~ | The bank said that it has the form~
tense | The bank sends the form~ | The bank lost the form~
tense | The bank sends the form~ | The bank sends the form~
politeness | Please send the form~ | Send the letter~
politeness | Please send the form. Then wait~ | Send the form. Then wait~
adverb | The bank carefully checks the form~ | The bank checked the form~
"""),
)
def test_the_validators_refuse_what_is_no_minimal_pair(rule, chosen, rejected):
    assert isinstance(validated(RULES[rule], *parse([chosen, rejected])), Invalid)


@pytest.mark.parametrize("rule", RULES)
def test_the_examples_shown_to_the_teacher_take_their_rule(rule):
    results = [result(rule, example) for example in RULES[rule].examples]
    assert [type(each) for each in results] == [Pair] * len(QUESTIONS), results


def test_nearly_every_sentence_that_can_take_a_rule_gives_a_pair():
    results = []
    for section in Path(__file__).with_name("can_take_rules.txt").read_text().split("\n[")[1:]:
        names, _, sentences = section.partition("]\n")
        results += make_pairs(sentences.strip().splitlines(), [RULES[name] for name in names.split()])
    assert fmean(isinstance(result, Pair) for row in results for result in row) >= 0.95


WORDS = sorted({word for _, one, other in BOTH_WAYS + ONE_WAY for word in f"{one} {other}".split()})


@settings(max_examples=150)
@given(
    st.lists(
        st.sampled_from([*WORDS, ",", "(", ")", '"', "-", "n't", "'s", "by", "and", "é", "5"]), min_size=10, max_size=16
    )
)
def test_word_salad_gives_a_pair_or_a_reason(words):
    for each in first_pairs([" ".join(words).replace(".", "").capitalize() + "."], list(RULES.values()))[0]:
        assert isinstance(each, Skip) or (each.chosen != each.rejected)

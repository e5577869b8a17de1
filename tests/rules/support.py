import yaml

from filterd.config import Config
from filterd.policy.traits import TraitFinder
from filterd.policy.verdicts import Policy
from filterd.schema import build
from filterd.submission import Origin, Submission
from filterd.users import Addressee, Users

BOB = "bob@example.test"
PASS = "mx.example.test; dkim=pass header.d=example.org; dmarc=pass header.from=example.org"


def configured(text, **settings):
    return build(Config, (yaml.safe_load(text) or {}) | settings)


def ruling(classifier, config, raw, to=BOB, lists=None, **origin):
    """With the loaded model, and another config's rules. Results of mx.example.test are trusted."""
    submission = Submission(raw, Origin(**origin), is_in_transit=True)
    ((_, evidence),) = classifier.examine([submission])
    assessment = classifier.assessment(submission, evidence)
    traits = TraitFinder(config).find(submission, evidence, assessment.senders)
    addressee = Addressee(to, Users(config).of_address(to))
    return Policy(config).ruling(assessment._replace(traits=traits), [], lists or {}, addressee)

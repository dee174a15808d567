"""Trains the classifier of intents on voices/, writes its weights, and measures it on the voices that are held out."""

import argparse
from pathlib import Path

from msgspec import msgpack

from bot.questions.intents import classifier
from tests.training.examples import HELD_OUT, examples
from tests.training.fit import fit
from tests.training.measure import readings, score


def main():
    parser = argparse.ArgumentParser(prog="./run train", description=__doc__)
    parser.add_argument("--each-voice", action="store_true", help="also leave out each other voice in turn")
    parser.add_argument("--mistakes", action="store_true", help="print each message that is misread")
    given = parser.parse_args()
    training = [example for example in examples() if example.voice not in HELD_OUT]
    trained = fit(training)
    Path(classifier.__file__).with_name(classifier.WEIGHTS).write_bytes(msgpack.encode(trained))
    print(f"trained on {len(training)} messages")

    unseen = []
    for voice in sorted({example.voice for example in examples()}) if given.each_voice else HELD_OUT:
        own = trained if voice in HELD_OUT else fit([example for example in training if example.voice != voice])
        unseen += (read := readings([example for example in examples() if example.voice == voice], own))
        print(f"{voice}: {score(read)}")
    for example, got in unseen if given.mistakes else ():
        if got.intent != example.intent:
            print(f"{example.intent}, read as {'/'.join(got.intents)}: {example.text}")
    print(f"all: {score(unseen)}", *score(unseen).rash, sep="\n")


if __name__ == "__main__":
    main()

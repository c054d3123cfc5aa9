"""Small projects with a planted fault, so that the right summary is known before any tool runs.

The first failing test holds the fault under study, on the line marked HERE. Two more tests fail
after it in other ways, as a summary must not mistake a later failure for the first.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    tool: str
    label: str
    files: dict[str, str]
    command: str
    test: str | None  # None for a build that fails before any test runs
    errors: tuple[str, ...]  # a summary must hold all of these

    @property
    def name(self) -> str:
        return f"{self.tool}.{self.label}"


# A fault is (label, statement, fragments of its error).
PYTHON_FAULTS = [
    ("equal", "self.assertEqual(total([2, 3]), 60)", ("5 != 60",)),
    ("key", "{'net': 1}['gross']", ("KeyError: 'gross'",)),
    ("lists", "self.assertEqual(list(range(40)), list(range(1, 41)))", ("Lists differ",)),
    ("address", "self.assertIsNone(object())", ("is not None",)),
    ("lines", "raise ValueError('bad coupon\\nsee the terms\\n\\nand more')", ("bad coupon",)),
    ("chained", "lookup('vat')", ("RuntimeError: no rate for vat",)),
    ("subtest", "with self.subTest(rate=19): self.assertLess(19, 7)", ("19 not less than 7",)),
    ("group", "raise ExceptionGroup('bad cart', [KeyError('vat')])", ("bad cart",)),
    ("temporary", "open(tempfile.mkdtemp() + '/prices.csv')", ("FileNotFoundError", "prices.csv")),
]
PYTHON = """\
import tempfile
import time
import unittest


def total(prices):
    print("adding", prices, "at", time.strftime("%Y-%m-%d %H:%M:%S"))
    return sum(prices)


def lookup(name):
    try:
        return {}[name]
    except KeyError as error:
        raise RuntimeError(f"no rate for {name}") from error


class CartTests(unittest.TestCase):
    def test_a_empty(self):
        self.assertEqual(total([]), 0)

    def test_b_discount(self):
        FAULT  # HERE

    def test_c_rounding(self):
        self.assertAlmostEqual(total([0.1]), 0.7)

    def test_d_refund(self):
        self.assertIn(9, [total([1])])
"""
PYTHON_RUNNERS = {
    "pytest": "-m pytest",
    "pytest-short": "-m pytest -q --tb=short",
    "pytest-native": "-m pytest -v --tb=native -rN",
    "pytest-colour": "-m pytest -vv --color=yes -l -rA",
    "pytest-line": "-m pytest --tb=line",
    "pytest-xdist": "-m pytest -v -p xdist.plugin -n 1",
    "unittest": "-m unittest -v",
    "django": "-m django test --settings=settings",
}

JS_FAULTS = [
    ("be", "expect(total([2, 3])).toBe(60)", ("60", "5")),
    ("equal", "expect({net: 1, vat: [7]}).toEqual({net: 1, vat: [19]})", ("19", "7")),
    ("type", "total(undefined)", ("Cannot read properties of undefined",)),
    ("snapshot", "expect('net').toMatchInlineSnapshot(`\"gross\"`)", ('"net"', '"gross"')),
    ("throw", "await Promise.reject(new RangeError('bad coupon'))", ("bad coupon",)),
]
JS = """\
IMPORTS
const total = (prices) => prices.reduce((a, b) => a + b, 0);
describe('cart', () => {
  it('is empty at first', () => { console.log('started', new Date().toISOString()); });
  it('applies the discount', async () => {
    FAULT; // HERE
  });
  it('rounds', () => { throw new Error('rounding is off'); });
  it('refunds', () => { throw new Error('no refunds'); });
});
"""
NODE_IMPORTS = "const { describe, it } = require('node:test');"
JS_RUNNERS = {
    "jest": ("jest --rootDir=.", ""),
    "jest-colour": ("FORCE_COLOR=1 jest --rootDir=. --verbose", ""),
    "vitest": ("NO_COLOR=1 vitest run --globals", ""),
    "vitest-colour": ("FORCE_COLOR=1 vitest run --globals --reporter=verbose", ""),
}

GO_FAULTS = [
    ("errorf", 't.Errorf("total = %d, want %d", 5, 60)', ("total = 5, want 60",)),
    ("fatal", 't.Fatalf("open %s/prices.csv failed", t.TempDir())', ("prices.csv failed",)),
    ("subtest", 't.Run("half", func(t *testing.T) { t.Error("bad coupon") })', ("bad coupon",)),
    ("logged", 't.Log("starting"); t.Log("still going"); t.Error("no rate")', ("no rate",)),
    ("panic", "var prices []int; _ = prices[3]", ("index out of range [3]",)),
    ("timeout", 'for t.Name() != "" {}', ("test timed out",)),
    ("nil", "var price *int; t.Log(*price)", ("nil pointer dereference",)),
]
GO = """\
package cart

import "testing"

func TestEmpty(t *testing.T) { t.Log("all is well") }

func TestDiscount(t *testing.T) {
\tFAULT // HERE
}

func TestRounding(t *testing.T) { t.Error("rounding is off") }
func TestRefund(t *testing.T)   { t.Error("no refunds") }
"""
GO_MOD = "module example.com/cart\n\ngo 1.20\n"

RUST_FAULTS = [
    ("equal", "assert_eq!(2 + 3, 60)", ("left: 5", "right: 60")),
    ("assert", 'assert!("net".is_empty(), "bad coupon")', ("bad coupon",)),
    ("unwrap", '"x".parse::<i32>().unwrap()', ("InvalidDigit",)),
    ("err", 'if true { return Err("no rate".into()) }', ("no rate",)),
]
RUST = """\
#[cfg(test)]
mod tests {
    #[test]
    fn a_empty() {}
    #[test]
    fn b_discount() -> Result<(), String> {
        println!("pricing the cart");
        FAULT; // HERE
        Ok(())
    }
    #[test]
    fn c_rounding() { panic!("rounding is off") }
    #[test]
    fn d_refund() { panic!("no refunds") }
}
"""
CARGO_TOML = '[package]\nname = "cart"\nversion = "0.1.0"\nedition = "2021"\n'

JAVA_FAULTS = [
    ("equal", "assertEquals(60, 2 + 3)", ("<60>", "<5>")),
    ("state", 'throw new IllegalStateException("bad coupon")', ("bad coupon",)),
    ("parse", 'Integer.parseInt("gross")', ('For input string: "gross"',)),
]
JAVA = """\
package shop;
IMPORTS
public class CartTest {
    @Test public void aEmpty() {}
    @Test public void bDiscount() {
        FAULT; // HERE
    }
    @Test public void cRounding() { fail("rounding is off"); }
    @Test public void dRefund() { fail("no refunds"); }
}
"""
JUNIT4 = (
    "import org.junit.*; import static org.junit.Assert.*;\n"
    "@FixMethodOrder(org.junit.runners.MethodSorters.NAME_ASCENDING)"
)
JUNIT5 = (
    "import org.junit.jupiter.api.*; import static org.junit.jupiter.api.Assertions.*;\n"
    "@TestMethodOrder(MethodOrderer.MethodName.class)"
)
POM = """\
<project><modelVersion>4.0.0</modelVersion>
<groupId>shop</groupId><artifactId>cart</artifactId><version>1</version>
<properties><maven.compiler.release>17</maven.compiler.release></properties>
<dependencies><dependency><groupId>org.junit.jupiter</groupId>
<artifactId>junit-jupiter</artifactId><version>5.11.4</version></dependency></dependencies>
<build><plugins>
<plugin><artifactId>maven-resources-plugin</artifactId><version>3.3.1</version></plugin>
<plugin><artifactId>maven-compiler-plugin</artifactId><version>3.13.0</version></plugin>
<plugin><artifactId>maven-surefire-plugin</artifactId><version>3.2.5</version></plugin>
</plugins></build></project>
"""
JAVA_TEST = "src/test/java/shop/CartTest.java"

C = "int main(void) {\n  int unused;\n  return gross; // HERE\n}\nint f(void) { return net; }\n"
CPP = '#include <vector>\nint main() {\n  std::vector<int> v; v.push_back("x"); // HERE\n}\n'
BUILDS = [
    ("gcc", {"cart.c": C}, "gcc -Wall -fdiagnostics-color=always cart.c", ("gross", "undeclared")),
    ("g++", {"cart.cc": CPP}, "g++ cart.cc", ("no matching function",)),
    (
        "make",
        {"cart.c": C, "Makefile": "cart: cart.c\n\tgcc -o cart cart.c\n"},
        "make",
        ("gross", "undeclared"),
    ),
    (
        "ld",
        {"cart.c": "int gross(void);\nint main(void) { return gross(); }\n"},
        "gcc cart.c",
        ("undefined reference to `gross'",),
    ),
    ("tsc", {"cart.ts": "\nconst net: number = 'x'; // HERE\n"}, "tsc cart.ts", ("TS2322",)),
    (
        "tsc-pretty",
        {"cart.ts": "\ngross(); // HERE\n"},
        "tsc --pretty cart.ts",
        ("Cannot find name 'gross'",),
    ),
    (
        "javac",
        {"Cart.java": "class Cart {\n  int f() { return gross; } // HERE\n}\n"},
        "javac Cart.java",
        ("cannot find symbol", "gross"),
    ),
    (
        "maven-build",
        {"pom.xml": POM, JAVA_TEST: JAVA.replace("IMPORTS", JUNIT5).replace("FAULT", "gross()")},
        "mvn -o -B test",
        ("cannot find symbol", "gross"),
    ),
    (
        "rustc",
        {"Cargo.toml": CARGO_TOML, "src/lib.rs": RUST.replace("FAULT", 'let _: i32 = "x"')},
        "cargo test --offline",
        ("mismatched types",),
    ),
    (
        "go-build",
        {"go.mod": GO_MOD, "cart_test.go": GO.replace("FAULT", "gross()")},
        "go test ./...",
        ("undefined: gross",),
    ),
    (
        "pytest-import",
        {"test_cart.py": "\nimport gross  # HERE\n"},
        f"{sys.executable} -m pytest",
        ("No module named 'gross'",),
    ),
    (
        "python-syntax",
        {"cart.py": "\ndef total(:  # HERE\n"},
        f"{sys.executable} cart.py",
        ("SyntaxError",),
    ),
    (
        "jest-import",
        {"package.json": "{}", "cart.test.js": "\nrequire('./gross'); // HERE\n"},
        "jest --rootDir=.",
        ("Cannot find module './gross'",),
    ),
    (
        "vitest-import",
        {"package.json": "{}", "cart.test.js": "\nimport './gross'; // HERE\n"},
        "vitest run",
        ("./gross",),
    ),
]


def cases() -> Iterator[Case]:
    for label, fault, errors in PYTHON_FAULTS:
        for tool, arguments in PYTHON_RUNNERS.items():
            source = PYTHON.replace("FAULT", fault)
            files = {"test_cart.py": source, "settings.py": "SECRET_KEY = 'x'\n"}
            command = f"{sys.executable} {arguments}"
            yield Case(tool, label, files, command, "test_b_discount", errors)
    for label, fault, errors in JS_FAULTS:
        for tool, (command, imports) in JS_RUNNERS.items():
            source = JS.replace("IMPORTS", imports).replace("FAULT", fault)
            files = {"package.json": "{}", "cart.test.js": source}
            yield Case(tool, label, files, command, "applies the discount", errors)
    for label, fault, errors in GO_FAULTS:
        files = {"go.mod": GO_MOD, "cart_test.go": GO.replace("FAULT", fault)}
        yield Case("go", label, files, "go test -timeout 1s ./...", "TestDiscount", errors)
        yield Case(
            "go-json", label, files, "go test -timeout 1s -json ./...", "TestDiscount", errors
        )
        yield Case(
            "go-verbose", label, files, "go test -timeout 1s -v ./...", "TestDiscount", errors
        )
    for label, fault, errors in RUST_FAULTS:
        files = {"Cargo.toml": CARGO_TOML, "src/lib.rs": RUST.replace("FAULT", fault)}
        for tool, command in {
            "cargo": "cargo test --offline -- --test-threads=1",
            "cargo-backtrace": "RUST_BACKTRACE=1 cargo test --offline -q -- --test-threads=1",
            "cargo-nocapture": "cargo test --offline -- --test-threads=1 --nocapture",
        }.items():
            yield Case(tool, label, files, command, "b_discount", errors)
    for label, fault, errors in JAVA_FAULTS:
        source = JAVA.replace("FAULT", fault)
        files = {"pom.xml": POM, JAVA_TEST: source.replace("IMPORTS", JUNIT5)}
        yield Case("maven", label, files, "mvn -o test -Dstyle.color=always", "bDiscount", errors)
        build = (
            f'javac -proc:none -cp "$JUNIT_JARS" -d out {JAVA_TEST} && java -cp "out:$JUNIT_JARS"'
        )
        command = f"{build} org.junit.platform.console.ConsoleLauncher -c shop.CartTest"
        yield Case("junit5", label, files, command, "bDiscount", errors)
        files = {JAVA_TEST: source.replace("IMPORTS", JUNIT4)}
        command = f"{build} org.junit.runner.JUnitCore shop.CartTest"
        yield Case("junit4", label, files, command, "bDiscount", errors)
    for tool, files, command, errors in BUILDS:
        yield Case(tool, "build", files, command, None, errors)
    for label, fault, errors in JS_FAULTS:
        if "expect(" in fault:
            continue
        for tool, command, imports in (
            ("mocha", "mocha cart.test.js", ""),
            ("node", "node --test", NODE_IMPORTS),
            ("node-spec", "node --test --test-reporter=spec", NODE_IMPORTS),
        ):
            files = {"cart.test.js": JS.replace("IMPORTS", imports).replace("FAULT", fault)}
            yield Case(tool, label, files, command, "applies the discount", errors)

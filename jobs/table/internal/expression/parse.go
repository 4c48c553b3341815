package expression

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/parser/lexer"
)

// synonyms are the words of SQL and Python that expr spells otherwise.
var synonyms = map[string]string{
	"AND": "and", "OR": "or", "NOT": "not", "IN": "in", "null": "nil", "NULL": "nil",
	"TRUE": "true", "True": "true", "FALSE": "false", "False": "false",
}

// hints says what to write in place of a token that the parser did not expect.
var hints = map[string]string{
	"=":       "write == to compare, and != for the opposite",
	">":       "the comparisons are ==, !=, <, <=, > and >=",
	",":       `a list is written in square brackets, as in x in [1, 2]`,
	"is":      "write x == null or x != null",
	"like":    "use contains, startsWith, endsWith or matches",
	"between": "write 1 <= x <= 9",
	"when":    "write condition ? a : b",
}

var unexpectedToken = regexp.MustCompile(`^unexpected token (\w+)(?:\((".*")\))?$`)

// parse returns the syntax tree of an expression. Each number in it is an ast.BytesNode that holds the number's
// digits, because the parser would round a number to a float64, or refuse it for not fitting an int.
func parse(source string) (*parser.Tree, error) {
	tokens, err := lexer.Lex(file.NewSource(source))
	if err != nil {
		return nil, withoutSource(err)
	}
	if len(tokens) <= 1 {
		return nil, errors.New("the expression is empty")
	}
	var respelt strings.Builder
	runes, done := []rune(source), 0
	for i, token := range tokens {
		var word string
		switch {
		case token.Kind == lexer.Bytes:
			return nil, errors.New("a string takes no b before its quotes")
		case token.Kind == lexer.Number:
			word = ` b"` + strings.ReplaceAll(token.Value, "_", "") + `"`
		case token.Kind == lexer.Identifier && (i == 0 || !tokens[i-1].Is(lexer.Operator, ".", "?.")):
			word = synonyms[token.Value]
		}
		if word != "" {
			respelt.WriteString(string(runes[done:token.From]) + word)
			done = token.To
		}
	}
	tree, err := parser.Parse(respelt.String() + string(runes[done:]))
	if err != nil {
		return nil, explain(withoutSource(err))
	}
	return tree, nil
}

// explain rewords the parser's complaint about a token, and adds the likely remedy.
func explain(err error) error {
	match := unexpectedToken.FindStringSubmatch(err.Error())
	if match == nil {
		return err
	}
	kind := lexer.Kind(match[1])
	token, _ := strconv.Unquote(match[2]) // The end of the source has no text.
	switch hint := hints[strings.ToLower(token)]; {
	case kind == lexer.EOF:
		return errors.New("the expression ends too early")
	case hint != "":
		return fmt.Errorf("unexpected %q: %s", token, hint)
	case kind == lexer.Identifier:
		return fmt.Errorf(`unexpected %q: a column whose name has spaces is written col("Unit Price")`, token)
	}
	return fmt.Errorf("unexpected %q", token)
}

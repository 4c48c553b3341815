package expression

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/conf"

	"github.com/shuffled/shuffled/internal/data/row"
)

// rewriter turns a syntax tree into one in which every node gives a *row.Value. That points to a cell which the node
// owns and overwrites for each row, so that no value is allocated as it passes through expr's machine.
type rewriter struct {
	*Expression
	config *conf.Config
	err    error // the first
}

// operation is an operator or a function.
type operation func(args []row.Value) (row.Value, error)

func (r *rewriter) rewrite(node ast.Node) ast.Node {
	if name, ok := columnName(node); ok {
		return r.column(name)
	}
	switch n := node.(type) {
	case *ast.NilNode:
		return constant(null)
	case *ast.BoolNode:
		return constant(boolean(n.Value))
	case *ast.StringNode:
		return constant(text(n.Value))
	case *ast.BytesNode:
		value, err := numberLiteral(n.Value)
		r.fail(err)
		return constant(value)
	case *ast.ArrayNode:
		return r.call(func(args []row.Value) (row.Value, error) { return list(args) }, n.Nodes...)
	case *ast.UnaryNode:
		if n.Operator == "-" || n.Operator == "+" {
			return r.call(strict(operators[n.Operator]), &ast.BytesNode{Value: []byte("0")}, n.Node)
		}
		return r.call(strict(not), n.Node)
	case *ast.BinaryNode:
		return r.binary(n)
	case *ast.ConditionalNode:
		return &ast.ConditionalNode{Cond: r.condition(n.Cond), Exp1: r.rewrite(n.Exp1), Exp2: r.rewrite(n.Exp2)}
	case *ast.ChainNode:
		return r.rewrite(n.Node)
	case *ast.MemberNode:
		return r.call(strict(member), n.Node, n.Property)
	case *ast.SliceNode:
		bounds := []ast.Node{n.Node, cmp.Or[ast.Node](n.From, &ast.BytesNode{Value: []byte("0")})}
		if n.To != nil {
			bounds = append(bounds, n.To)
		}
		return r.call(strict(slice), bounds...)
	case *ast.BuiltinNode:
		return r.function(n.Name, n.Arguments)
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok {
			return r.function(callee.Value, n.Arguments)
		}
		return r.fail(errors.New("values have no methods: write lower(x), not x.lower()"))
	case *ast.PointerNode:
		if n.Name == "" {
			return n
		}
	}
	return r.fail(errors.New("variables, objects in braces and sequences with ; are not supported"))
}

// fail keeps an error, if there is one, and returns a node that stands in for the faulty one.
func (r *rewriter) fail(err error) ast.Node {
	r.err = cmp.Or(r.err, err)
	return constant(null)
}

// columnName returns the column that a node names, if it is of the form name, name.member, col("name") or col(3).
func columnName(node ast.Node) (string, bool) {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		return n.Value, true
	case *ast.MemberNode:
		// A member in brackets is looked up in the value, since its name may hold a dot.
		if property, ok := n.Property.(*ast.StringNode); ok && property.Location() == n.Location() {
			parent, ok := columnName(n.Node)
			return parent + "." + property.Value, ok
		}
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok && callee.Value == "col" && len(n.Arguments) == 1 {
			switch name := n.Arguments[0].(type) {
			case *ast.StringNode:
				return name.Value, true
			case *ast.BytesNode:
				return string(name.Value), true
			}
		}
	}
	return "", false
}

func (r *rewriter) column(name string) ast.Node {
	at := slices.Index(r.columns, name)
	if at < 0 {
		at, r.columns, r.cells = len(r.columns), append(r.columns, name), append(r.cells, new(row.Value))
	}
	return &ast.ConstantNode{Value: r.cells[at]}
}

func constant(value row.Value) ast.Node { return &ast.ConstantNode{Value: &value} }

// literal returns the value of a rewritten node, if that is the same for every row.
func (r *rewriter) literal(node ast.Node) (row.Value, bool) {
	if n, ok := node.(*ast.ConstantNode); ok && !slices.Contains(r.cells, n.Value.(*row.Value)) {
		return *n.Value.(*row.Value), true
	}
	return null, false
}

// invoke returns a node that has expr's machine call f with the results of rewritten nodes.
func (r *rewriter) invoke(f func(...any) (any, error), arguments ...ast.Node) ast.Node {
	name := strconv.Itoa(len(r.config.Functions))
	r.config.Functions[name] = &builtin.Function{Name: name, Func: f}
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: arguments}
}

// call returns a node that applies an operation to nodes that are yet to be rewritten. If they are all literals, it
// applies the operation at once, so that a mistake in them is found before any row is read.
func (r *rewriter) call(op operation, nodes ...ast.Node) ast.Node {
	arguments, values, fixed := make([]ast.Node, len(nodes)), make([]row.Value, len(nodes)), true
	for i, node := range nodes {
		var ok bool
		arguments[i] = r.rewrite(node)
		values[i], ok = r.literal(arguments[i])
		fixed = fixed && ok
	}
	if fixed {
		value, err := op(values)
		r.fail(err)
		return constant(value)
	}
	var cell row.Value
	return r.invoke(func(args ...any) (_ any, err error) {
		for i, arg := range args {
			values[i] = *arg.(*row.Value)
		}
		cell, err = op(values)
		return &cell, err
	}, arguments...)
}

// test returns a node that gives a Go bool, for expr's machine to branch on.
func (r *rewriter) test(node ast.Node, f func(row.Value) (bool, error)) ast.Node {
	return r.invoke(func(args ...any) (any, error) { return f(*args[0].(*row.Value)) }, r.rewrite(node))
}

// condition returns a test in which null counts as false.
func (r *rewriter) condition(node ast.Node) ast.Node { return r.test(node, truth) }

func (r *rewriter) binary(n *ast.BinaryNode) ast.Node {
	_, leftNull := n.Left.(*ast.NilNode)
	_, rightNull := n.Right.(*ast.NilNode)
	switch op := n.Operator; {
	case op == "and" || op == "&&" || op == "or" || op == "||":
		return r.logical(n.Left, n.Right, op == "or" || op == "||")
	case op == "??":
		left := new(row.Value)
		present := r.test(n.Left, func(v row.Value) (bool, error) { *left = v; return v.Kind != row.Null, nil })
		return &ast.ConditionalNode{Cond: present, Exp1: &ast.ConstantNode{Value: left}, Exp2: r.rewrite(n.Right)}
	case (op == "==" || op == "!=") && (leftNull || rightNull):
		return r.call(func(args []row.Value) (row.Value, error) {
			return boolean((args[0].Kind == args[1].Kind) == (op == "==")), nil
		}, n.Left, n.Right)
	case op == "in":
		if choices, ok := n.Right.(*ast.ArrayNode); ok {
			among := func(args []row.Value) (row.Value, error) { return isAmong(args[0], args[1:]) }
			return r.call(among, append([]ast.Node{n.Left}, choices.Nodes...)...)
		}
	case op == "matches":
		matches := newMatcher()
		if pattern, ok := n.Right.(*ast.StringNode); ok {
			_, err := matches([]row.Value{text(""), text(pattern.Value)})
			r.fail(err)
		}
		return r.call(strict(matches), n.Left, n.Right)
	}
	if operators[n.Operator] == nil {
		return r.fail(fmt.Errorf("the operator %s is not supported: write a range as 1 <= x <= 9", n.Operator))
	}
	return r.call(strict(operators[n.Operator]), n.Left, n.Right)
}

// logical returns SQL's "or" if decisive is true, and otherwise its "and". The right side is not evaluated if the left
// side is decisive.
func (r *rewriter) logical(left, right ast.Node, decisive bool) ast.Node {
	var unknown bool // whether the left side is null
	decided := r.test(left, func(v row.Value) (bool, error) {
		is, err := truth(v)
		unknown = v.Kind == row.Null
		return !unknown && is == decisive, err
	})
	var cell row.Value
	rest := r.invoke(func(args ...any) (any, error) {
		v := *args[0].(*row.Value)
		is, err := truth(v)
		if cell = boolean(is); v.Kind == row.Null || unknown && is != decisive {
			cell = null
		}
		return &cell, err
	}, r.rewrite(right))
	return &ast.ConditionalNode{Cond: decided, Exp1: constant(boolean(decisive)), Exp2: rest}
}

// loops are expr's functions that evaluate their second argument for each element of a list.
var loops = []string{"all", "any", "count", "filter", "map", "none"}

func (r *rewriter) function(name string, arguments []ast.Node) ast.Node {
	f, known := functions[name]
	switch {
	case name == "col":
		return r.fail(errors.New(`col takes a name in quotes or a position, as in col("Unit Price") or col(3)`))
	case slices.Contains(loops, name):
		if len(arguments) != 2 {
			return r.fail(fmt.Errorf("%s takes a list and a condition, as in %[1]s(sizes, # > 9)", name))
		}
		return r.loop(name, arguments[0], arguments[1].(*ast.PredicateNode).Node)
	case !known:
		names := slices.AppendSeq(slices.Clone(loops), maps.Keys(functions))
		slices.Sort(names)
		return r.fail(fmt.Errorf("there is no function %s; there are %s", name, strings.Join(names, ", ")))
	case len(arguments) < f.least || len(arguments) > f.most:
		return r.fail(fmt.Errorf("wrong number of arguments: write %s(%s)", name, f.usage))
	case slices.ContainsFunc(arguments, func(n ast.Node) bool { _, ok := n.(*ast.PredicateNode); return ok }):
		return r.fail(fmt.Errorf("%s takes only a list: write %[1]s(map(list, ...))", name))
	}
	if option, ok := arguments[len(arguments)-1].(*ast.StringNode); ok && len(arguments) == 2 && f.check != nil {
		r.fail(f.check(option.Value))
	}
	return r.call(strict(f.apply), arguments...)
}

// loop returns a node that has expr run one of its loops over a list, or gives null in place of a list.
func (r *rewriter) loop(name string, over, body ast.Node) ast.Node {
	var items []row.Value
	present := r.test(over, func(v row.Value) (ok bool, err error) {
		if ok = v.Kind != row.Null; ok {
			items, err = elements(v)
		}
		return ok, err
	})
	cells := r.invoke(func(...any) (any, error) {
		cells := make([]any, len(items))
		for i := range items {
			cells[i] = &items[i]
		}
		return cells, nil
	})
	if name == "map" {
		// The next element overwrites the body's cell, so each result is copied.
		body = r.invoke(func(args ...any) (any, error) { return new(*args[0].(*row.Value)), nil }, r.rewrite(body))
	} else {
		body = r.condition(body)
	}
	result := r.invoke(func(args ...any) (any, error) {
		switch result := args[0].(type) {
		case bool:
			return new(boolean(result)), nil
		case int:
			return new(integer(result)), nil
		}
		var kept []row.Value
		for _, cell := range args[0].([]any) {
			kept = append(kept, *cell.(*row.Value))
		}
		value, err := list(kept)
		return &value, err
	}, &ast.BuiltinNode{Name: name, Arguments: []ast.Node{cells, &ast.PredicateNode{Node: body}}})
	return &ast.ConditionalNode{Cond: present, Exp1: result, Exp2: constant(null)}
}

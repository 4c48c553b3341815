package stream

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/shuffled/shuffled/internal/exec/command"
	"github.com/shuffled/shuffled/internal/exec/task"
)

// variables returns the environment variables of every command of an attempt. runMapper adds those about the input.
func variables(c *task.Context) ([]string, error) {
	env := []string{
		"SHUFFLED_JOB_ID=" + c.Job.ID,
		"SHUFFLED_TASK_ID=" + c.Attempt.Task.String(),
		"SHUFFLED_TASK_INDEX=" + strconv.Itoa(c.Attempt.Task.Index),
		"SHUFFLED_ATTEMPT_ID=" + c.Attempt.String(),
		"SHUFFLED_TRY=" + strconv.Itoa(c.Try),
		"SHUFFLED_NODE_NAME=" + c.Node,
		"SHUFFLED_MAPS=" + strconv.Itoa(c.Maps),
		"SHUFFLED_REDUCERS=" + strconv.Itoa(c.Reducers),
		// The working folder comes last, so that a shipped script runs by its bare name but hides no installed program.
		"PATH=" + strings.Join(append(command.SearchPath(c.Env), c.Dir), ":"),
	}
	taken := map[string]string{}
	for _, param := range slices.Sorted(maps.Keys(c.Params)) {
		variable := "SHUFFLED_PARAM_" + strings.ToUpper(command.VariableName(param))
		if other, ok := taken[variable]; ok {
			return nil, fmt.Errorf("the parameters %q and %q would both be %s: rename one", other, param, variable)
		}
		taken[variable] = param
		env = append(env, variable+"="+c.Params[param])
	}
	return env, nil
}

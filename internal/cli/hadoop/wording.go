package hadoop

import "regexp"

// rewordings turn our error messages into Hadoop's, which scripts look for, and drop advice about flags that Hadoop lacks.
var rewordings = []struct{ ours, hadoops string }{
	{`^the input pattern (.*) matches no files`, "Input Pattern $1 matches 0 files"},
	{`^the input (.*) does not exist`, "Input path does not exist: $1"},
	{`^the input (.*) matches no files but hidden ones`, "Input path does not exist: $1 matches only hidden files"},
	{`^the input folder .* holds (.*), which is not a file.*`,
		"Not a file: $1 (to read folders within folders, set mapreduce.input.fileinputformat.input.dir.recursive=true)"},
	{`^the output (.*) already exists(: choose another.*)?`, "Output directory $1 already exists"},
}

func reword(refusal string) string {
	for _, r := range rewordings {
		refusal = regexp.MustCompile(r.ours).ReplaceAllString(refusal, r.hadoops)
	}
	return refusal
}

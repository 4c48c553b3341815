package spec

// The kinds of input and output. An empty kind is text.
const (
	Text  = "text"
	CSV   = "csv"
	TSV   = "tsv"
	JSONL = "jsonl"
	// Parquet is a binary table. A job that knows no columns reads its rows as lines of JSON.
	Parquet = "parquet"
	// BySuffix lets each file's suffix choose among the four above. Other files are text.
	BySuffix = "auto"
	// Fixed is records of one size, with nothing between them.
	Fixed = "fixed"
	// Pairs is the checksummed file of keys and values that carries data between steps.
	Pairs = "pairs"
	// Raw is for a job that finds the records itself. It gets each whole file, unpacked, in chunks of any size.
	Raw = "raw"
)

// Values of InputFormat's Quote and Header.
const (
	NoQuote   = "none"
	HasHeader = "first"
	NoHeader  = "none"
)

// InputFormat says which files an input names, and how they are cut into records.
type InputFormat struct {
	Kind string `json:"kind,omitempty"`
	// Delimiter is the one exact ending of a line. Without it, LF and CRLF end one, and so does a lone CR in a
	// file that has no LF in its first MiB.
	Delimiter string `json:"delimiter,omitempty"`
	// Encoding is the IANA name of the files' character set, from which they are decoded to UTF-8.
	Encoding string `json:"encoding,omitempty"`
	// Verbatim is for an earlier step's parts, about which nothing is guessed: their first bytes are data, whatever
	// they look like, and so is a lone CR.
	Verbatim bool `json:"verbatim,omitempty"`
	// Separator stands between the fields of a row.
	Separator string `json:"separator,omitempty"`
	// Quote encloses a field, unless it is NoQuote, and Escape takes away the meaning of the character after it.
	Quote  string `json:"quote,omitempty"`
	Escape string `json:"escape,omitempty"`
	// Nulls holds, one a line, the texts that stand for null in a field, beside the empty one.
	Nulls string `json:"nulls,omitempty"`
	// Header is HasHeader or NoHeader. If it is empty, the header is detected.
	Header string `json:"header,omitempty"`
	// SkipLines drops that many lines from the top of each file.
	SkipLines  int  `json:"skip_lines,omitempty"`
	RecordSize int  `json:"record_size,omitempty"`
	Recursive  bool `json:"recursive,omitempty"`
	// Partitioned reads the COL=VALUE folders inside a folder even without Recursive. It is for jobs that make columns of them.
	Partitioned bool `json:"partitioned,omitempty"`

	// ExactCuts forbids guessing where a split's first row starts. It is set once such a guess has proved wrong.
	ExactCuts bool `json:"exact_cuts,omitempty"`
	// LinesPerMap cuts each file after every so many lines, whatever their size.
	LinesPerMap int `json:"lines_per_map,omitempty"`
	// FilePerMap gives each file to a map of its own, whole.
	FilePerMap bool `json:"file_per_map,omitempty"`
	// MaxLineLength drops every line that, with its ending, is at least this long.
	MaxLineLength int `json:"max_line_length,omitempty"`
	// Hadoop reads as Hadoop does: hidden files are left out even if named, a folder within a folder is an error
	// (unless Recursive or IgnoreFolders), a lone CR always ends a line, and UTF-16 is not decoded.
	Hadoop        bool `json:"hadoop,omitempty"`
	IgnoreFolders bool `json:"ignore_folders,omitempty"`
}

// AddNull adds a text that stands for null.
func (f *InputFormat) AddNull(text string) {
	if f.Nulls != "" {
		f.Nulls += "\n"
	}
	f.Nulls += text
}

// OutputFormat says how a step's parts are written.
type OutputFormat struct {
	Kind string `json:"kind,omitempty"`
	// FromSuffix says that only the name of the output file asked for Kind. A program that cannot write it then ignores it.
	FromSuffix bool `json:"from_suffix,omitempty"`
	// Delimiter ends each record of text, in place of LF.
	Delimiter string `json:"delimiter,omitempty"`
	// Codec compresses each part, and adds its suffix to the part's name.
	Codec string `json:"codec,omitempty"`
	// Lazy leaves out parts that have no record.
	Lazy bool `json:"lazy,omitempty"`
}

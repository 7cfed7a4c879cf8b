package ops

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/warpbook/warpbook/gpulib"
	"github.com/warpbook/warpbook/kernels"
)

// A Formula is a __device__ function on values, which is compiled into a layer's kernel.
type Formula struct {
	Source string // CUDA C++ that defines it
	Name   string // of the function
	Other  bool   // after x, it takes the matching value of a second array
	// Learned is how many learned floats it takes last.
	Learned int
}

// Builtin is one of the formulas in kernels/formula/builtin.cuh.
func Builtin(name string) Formula {
	source, _ := kernels.Source("formula/builtin.cuh") // it is embedded
	return Formula{Source: source, Name: name, Other: name == "add" || name == "mul"}
}

// A Fusion is formulas that are joined for one kernel. The zero value changes nothing.
type Fusion struct {
	// Learned holds the formulas' learned values in their order, for one channel or head after another.
	Learned gpulib.Memory

	name, includes, code string
}

// What formula.cuh calls the formulas that change nothing.
const unchanged, plainScore = "Unchanged", "PlainScore"

func (f Fusion) orElse(name string) Fusion {
	if f.name == "" {
		f.name = name
	}
	return f
}

// Fuse joins the formulas that follow a layer, of which one may take a second array. Channels from
// `channels` on only fill a row up to whole packs, and stay zero.
func Fuse(channels int, formulas ...Formula) Fusion {
	if len(formulas) > 0 && formulas[0] == Builtin("add") {
		formulas = formulas[1:] // every kernel adds a second array that no formula takes
	}
	if len(formulas) == 0 {
		return Fusion{}
	}
	w := newJoiner(formulas)
	for _, f := range formulas {
		arguments := "x"
		if f.Other {
			arguments += ", other"
		}
		w.body += fmt.Sprintf("        x = %s;\n", w.call(f, arguments, "own["))
	}
	if channels%8 != 0 {
		w.body += fmt.Sprintf("        if (channel >= %d) return 0.0f;\n", channels)
	}
	takesOther := slices.ContainsFunc(formulas, func(f Formula) bool { return f.Other })
	return w.fusion(fmt.Sprintf("static constexpr bool TakesOther = %t;\n    static constexpr int Learned = %d;", takesOther, w.all),
		"float x, float other, const float* own, int channel")
}

// FuseScores joins formulas of (score, head, query, key) for an attention kernel. The causal mask comes last.
func FuseScores(causal bool, formulas ...Formula) Fusion {
	own := len(formulas)
	if causal {
		formulas = append(slices.Clone(formulas), Builtin("causal"))
	}
	if len(formulas) == 0 {
		return Fusion{}
	}
	w := newJoiner(formulas)
	for i, f := range formulas {
		condition := ""
		if i == own {
			condition = "if (Diagonal) "
		}
		w.body += fmt.Sprintf("        %sx = %s;\n", condition, w.call(f, "x, head, query, key", fmt.Sprintf("learned[head * %d + ", w.all)))
	}
	return w.fusion("template <bool Diagonal = true>", "float x, int head, int query, int key, const float* learned")
}

// A joiner writes the struct that applies some formulas.
type joiner struct {
	sources      []string
	learned, all int // values that the calls so far take, and that all take
	body         string
}

func newJoiner(formulas []Formula) *joiner {
	w := &joiner{}
	for _, f := range formulas {
		if w.all += f.Learned; !slices.Contains(w.sources, f.Source) {
			w.sources = append(w.sources, f.Source)
		}
	}
	return w
}

// call writes one. An index and a bracket complete `learned`.
func (w *joiner) call(f Formula, arguments, learned string) string {
	for range f.Learned {
		arguments += fmt.Sprintf(", %s%d]", learned, w.learned)
		w.learned++
	}
	return fmt.Sprintf("formula_%d::%s(%s)", slices.Index(w.sources, f.Source), f.Name, arguments)
}

var (
	includeLine = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*include\b.*$`)
	defineLine  = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*define[ \t]+(\w+)`)
)

// fusion gives each source a namespace, so that its names meet neither the kernel's nor another
// source's. Its headers must stay outside, and its macros end with it.
func (w *joiner) fusion(declaration, parameters string) Fusion {
	var includes, code strings.Builder
	for i, source := range w.sources {
		source = strings.TrimPrefix(source, "\uFEFF")
		fmt.Fprintf(&includes, "\n%s\n", strings.Join(includeLine.FindAllString(source, -1), "\n"))
		fmt.Fprintf(&code, "namespace formula_%d {\n#line 1 \"formula\"\n%s\n}\n", i, includeLine.ReplaceAllString(source, ""))
		for _, macro := range defineLine.FindAllStringSubmatch(source, -1) {
			fmt.Fprintf(&code, "#undef %s\n", macro[1])
		}
	}
	fmt.Fprintf(&code, "struct Fused {\n    %s\n    __device__ static float apply(%s) {\n%s        return x;\n    }\n};\n", declaration, parameters, w.body)
	return Fusion{name: "Fused", includes: includes.String(), code: code.String()}
}

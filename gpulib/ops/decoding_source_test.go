package ops

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/warpbook/warpbook/gpulib/internal/gputest"
	"github.com/warpbook/warpbook/gpulib/internal/nvrtc"
)

// At GPT-2's sizes, each kernel must compile for every card and keep its arrays in registers.
func TestTransformerCompilesForEveryArchitecture(t *testing.T) {
	groups := []map[string]string{{
		"matvec/1_thread_per_row.cu":  "matvec_thread_per_row<__half>",
		"matvec/2_warp_per_row.cu":    "matvec_warp_per_row<__half>",
		"matvec/3_packs.cu":           "matvec_packs<__half, 768>",
		"matvec/4_many_rows.cu":       "matvec_many_rows<__half, 768, 3, 8>",
		"matvec/5_fused.cu":           "matvec_fused<float, 768, 6, 8>",
		"matvec/6_overlapped.cu":      "matvec_overlapped<__half, 3072, 12, 8>",
		"attention/1_three_passes.cu": "attention_three_passes<__half, 64>",
		"attention/2_teams.cu":        "attention_teams<__half, 64, 16>",
		"attention/3_online.cu":       "attention_online<float, 64, 16, 4>",
		"attention/4_overlapped.cu":   "attention_overlapped<__half, 64, 16, 4>",
		"flash/2_online.cu":           "flash_online<float, 64, 16>",
		"elementwise/elementwise.cu":  "elementwise<__half, float, __half, 8>",
		"norm/rows.cu":                "norm_rows<__half, float, false, 768, 64, true>",
		"prompt/remember.cu":          "remember_tokens<float, __half, __half>",
		"prompt/loss.cu":              "token_loss",
		"sample/penalise.cu":          "penalise",
		"layout/rows.cu":              "copy_rows<float, __half>",
		"embed/embed.cu":              "embed<__half, 768>",
		"sample/add_noise.cu":         "add_noise",
		"sample/append_best.cu":       "append_best<50257>",
	}, {
		"sample/cutoff.cu":          "find_cutoff",
		"quantized/1_one_by_one.cu": "quantized_one_by_one<8, 768>",
		"quantized/2_packs.cu":      "quantized_packs<4, 768>",
		"quantized/3_integers.cu":   "matvec_overlapped<Codes<4>, 2048, 2, 8>",
		"prompt/unpack.cu":          "unpack_matrix<4, 768>",
	}}
	for _, card := range []string{"6.1", "7.5", "8.6", "12.0"} {
		t.Run(card, func(t *testing.T) {
			skipIfDropped(t, card)
			groups := groups
			if card != "6.1" {
				groups = append(groups, map[string]string{"flash/4_pipelined.cu": "flash_pipelined<128, 4, 1, 64>"})
			}
			for _, group := range groups {
				job := nvrtc.Job{Arch: "sm_" + strings.ReplaceAll(card, ".", ""), Options: []string{"--ptxas-options=-v"}}
				seen := map[string]bool{}
				for _, file := range slices.Sorted(maps.Keys(group)) {
					job.Source += flattened(t, fmt.Sprintf("#include %q\n", file), seen)
					job.Names = append(job.Names, group[file])
				}
				log := gputest.Must(nvrtc.Compile(job))(t).Log
				if strings.Contains(log, "warning #") {
					t.Errorf("the compiler said:\n%s", log)
				}
				for _, kernel := range job.Names {
					name, _, _ := strings.Cut(kernel, "<")
					if frame := regexp.MustCompile(`properties for _Z\d+` + name + `.*\n.*`).FindString(log); !strings.Contains(frame, " 0 bytes stack frame") {
						t.Errorf("%s does not stay in registers: %s", kernel, frame)
					}
				}
			}
		})
	}
}

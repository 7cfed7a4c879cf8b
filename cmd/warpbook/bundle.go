package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/warpbook/warpbook/cmd/warpbook/internal/bundle"
	"github.com/warpbook/warpbook/cmd/warpbook/internal/setup"
	"github.com/warpbook/warpbook/cmd/warpbook/internal/source"
)

func init() { root.AddCommand(bundleCommand()) }

// courseModels are all that the notebooks and the benchmarks load.
var courseModels = []string{deliverableModel, "timm/resnet50.a1_in1k", "openai-community/gpt2", "distilbert/distilgpt2",
	"HuggingFaceTB/SmolLM2-135M-Instruct", "google/vit-base-patch16-224", "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k"}

func bundleCommand() *cobra.Command {
	var contents bundle.Contents
	var without []string
	var capability float64
	cmd := &cobra.Command{
		Use:   "bundle [FILE]",
		Short: "Pack what a machine with no network and no Go needs",
		Long: `Pack Warpbook, Go, its modules, the Python packages and model weights into FILE
(default: warpbook-bundle.tar.gz). The other machine needs Linux on the same kind of processor,
Python 3 and, for a GPU, NVIDIA's driver. Unpack the file there and run warpbook-bundle/warpbook.`,
		Example: "  warpbook bundle --python 3.12.3 --without torch,libraries",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			optional := map[string][]setup.Piece{
				"lab":       {setup.Lab, setup.Gopls},
				"programs":  {setup.NVCC},
				"libraries": {setup.Libraries},
				"torch":     {setup.Torch(int(capability), int(10*capability+0.5)%10)},
			}
			contents.Pieces = []setup.Piece{setup.CUDA, setup.Extras, setup.Runner, setup.GoNB}
			for _, part := range without {
				if optional[part] == nil {
					return fmt.Errorf("--without takes lab, programs, libraries and torch, not %q", part)
				}
			}
			for _, part := range []string{"lab", "programs", "libraries", "torch"} {
				if !slices.Contains(without, part) {
					contents.Pieces = append(contents.Pieces, optional[part]...)
				}
			}
			if contents.Source, err = source.Dir(); err != nil {
				return err
			}
			file := append(args, "warpbook-bundle.tar.gz")[0]
			if err := bundle.Write(cmd.Context(), file, contents, cmd.ErrOrStderr()); err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "Wrote", file)
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&contents.Python, "python", "", "the other machine's Python `version`, as python3 -V gives it (default: this machine's)")
	flags.Float64Var(&capability, "capability", 8.6, "the compute capability of its card, which chooses the build of PyTorch")
	flags.StringSliceVar(&contents.Models, "models", courseModels, "hub models to pack")
	flags.StringSliceVar(&without, "without", nil, "`parts` to leave out: lab, programs, libraries, torch")
	return cmd
}

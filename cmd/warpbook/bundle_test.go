package main

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
)

func TestBundleHoldsTheModelsOfTheCourse(t *testing.T) {
	lessons, _ := filepath.Glob("../../notebooks/[0-9]*.ipynb")                                   // the pattern is well formed
	loaded := map[string]bool{"timm/resnet50.a1_in1k": true, "google/vit-base-patch16-224": true} // by warpbook bench
	for _, path := range append(lessons, "../../notebooks/deliverable.ipynb") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range regexp.MustCompile(`\\"([\w-]+/[\w.-]*(?i:resnet|gpt2|vit|smollm|llama|qwen)[\w.-]*)\\"`).FindAllSubmatch(text, -1) {
			if filepath.Ext(string(name[1])) != ".json" {
				loaded[string(name[1])] = true
			}
		}
	}
	if got, want := slices.Sorted(slices.Values(courseModels)), slices.Sorted(maps.Keys(loaded)); !slices.Equal(got, want) {
		t.Errorf("the bundle holds %v, and the course loads %v", got, want)
	}
}

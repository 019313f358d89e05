package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
)

// version is set by the Makefile. `go install` records the module's instead.
var version string

func versionText() string {
	module, cgo, tags := "(devel)", false, []string(nil)
	if info, ok := debug.ReadBuildInfo(); ok {
		module = cmp.Or(info.Main.Version, module)
		for _, setting := range info.Settings {
			switch setting.Key {
			case "CGO_ENABLED":
				cgo = setting.Value == "1"
			case "-tags":
				tags = strings.Split(setting.Value, ",")
			}
		}
	}
	backends := []string{"cpu"}
	for vendor, other := range map[string]string{"cuda": "rocm", "rocm": "cuda"} {
		if cgo && runtime.GOOS == "linux" && (slices.Contains(tags, vendor) || !slices.Contains(tags, other)) {
			backends = append(backends, vendor)
		}
	}
	slices.Sort(backends)
	return fmt.Sprintf("matmul %s (%s, %s/%s; back ends: %s)",
		cmp.Or(version, module), runtime.Version(), runtime.GOOS, runtime.GOARCH, strings.Join(backends, ", "))
}

"""A scripted agent and the sample project that it works on."""

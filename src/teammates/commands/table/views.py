from teammates.commands.spec import Section

SECTION = Section("Seeing and mending", ())

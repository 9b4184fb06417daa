from teammates.commands.spec import Section

SECTION = Section("AMQ", ())

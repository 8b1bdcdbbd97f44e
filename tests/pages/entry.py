"""The entry script for AppTest, which renders nothing for an `st.App`."""

import app

app.main()

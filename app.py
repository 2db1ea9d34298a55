"""`streamlit run app.py [-- MODEL_OR_FOLDER]`"""

import streamlit as st
from starlette.middleware import Middleware

from inspector.page import main
from inspector.process import collect_garbage_rarely
from inspector.server import opening_browser, preloading, routes

collect_garbage_rarely()
app = st.App(main, routes=routes(), middleware=[Middleware(preloading)], lifespan=opening_browser)

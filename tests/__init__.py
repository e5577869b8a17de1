from tests.support.offline import go_offline

go_offline()  # before NumPy or anything else starts a thread
